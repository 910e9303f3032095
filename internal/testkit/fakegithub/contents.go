package fakegithub

import (
	"cmp"
	"net/http"
)

func (c *call) getContents() reply {
	name := c.request.PathValue("path")
	ref := cmp.Or(c.request.URL.Query().Get("ref"), Main)
	content, err := c.repo.git("", "cat-file", "blob", "--end-of-options", ref+":"+name)
	if err != nil {
		return notFound
	}
	return reply{http.StatusOK, object{"type": "file", "path": name, "encoding": "base64", "content": []byte(content)}}
}
