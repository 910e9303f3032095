package markdown

import (
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

const sample = "<!-- marker -->\n### Title\n\n| Layer | Count |\n|---|--:|\n| `a\\|b` | \\~1 |\n| 東京 | **12** |\n\n" +
	"<details><summary>More</summary>\n\n- one `\\*`\n  - two\n\n```diff\n+ <new>\n```\n\n</details>\n\n" +
	"<sub>[small](https://example.com)</sub>\n"

func TestHTMLKnowsTerracesOwnTags(t *testing.T) {
	got := string(HTML(sample))
	for _, want := range []string{
		"<details><summary>More</summary>", "</details>", `<td align="right">~1</td>`, "<code>a|b</code>",
		`<span class="add">+ &lt;new&gt;`, `<small><a href="https://example.com">small</a></small>`,
	} {
		if !strings.Contains(got, want) || strings.Contains(got, "marker") {
			t.Errorf("want %s and no marker in:\n%s", want, got)
		}
	}
}

func TestTerminalAlignsTablesAndDropsMarkup(t *testing.T) {
	const want = "Title\n\nLayer  Count\na|b       ~1\n東京      12\n\n▾ More\n\n• one \\*\n  • two\n\n  + <new>\n\nsmall"
	if difference := cmp.Diff(want, Terminal(sample, false)); difference != "" {
		t.Error(difference)
	}
	if coloured := Terminal(sample, true); coloured == want || WithoutColours(coloured) != want {
		t.Errorf("colour should add only colour:\n%q", coloured)
	}
}

var pieces = rapid.SliceOf(rapid.SampledFrom([]string{
	"<script>", "<img src=x onerror=y>", "<details><summary>", "</summary>", "<details open>", "<sub>", "<sub onclick=y>",
	"<!--", "-->",
	"![a](//x)", "[a](javascript:y)", "<javascript:y>", "```diff", "`", "|", "\n", "\n\n", " ", "+", "*", "&", `"`, "a",
}))

func TestNoTextMakesATagOfItsOwn(t *testing.T) {
	tag := regexp.MustCompile(`</?([^>]*)>`)
	allowed := []string{
		"p", "code", "pre", "em", "strong", "ul", "li", "hr", "br", "small", "details", "summary", "a", `a href=""`, "span",
		`span class="add"`, `span class="del"`,
	}
	rapid.Check(t, func(t *rapid.T) {
		for _, found := range tag.FindAllStringSubmatch(string(HTML(strings.Join(pieces.Draw(t, "text"), ""))), -1) {
			if !slices.Contains(allowed, found[1]) {
				t.Fatalf("made %s", found[0])
			}
		}
	})
}

func TestACodeSpanShowsItsTextAsItIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := "x" + strings.Join(strings.Fields(strings.Join(pieces.Draw(t, "text"), "")), "")
		got := strings.TrimSuffix(strings.TrimPrefix(string(Inline("In "+Code(text))), "In <code>"), "</code>")
		if strings.Contains(got, "<") || html.UnescapeString(got) != text {
			t.Fatalf("got %s", got)
		}
	})
}
