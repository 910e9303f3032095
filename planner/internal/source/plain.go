package source

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/planner/internal/eval"
)

// HCL's parser takes 200 times a file's size in memory. A large var file is nearly always a program's output and holds
// only plain values, which a plainReader takes straight from the text. It gives up on anything else, mistakes included.
type plainReader struct {
	rest   string
	json   bool
	failed bool
	values int
	short  map[string]eval.Value // values of a few bytes, shared since each would cost many times its text
}

const (
	maxPlainDepth  = 100
	maxPlainValues = 2_000_000
)

// readPlain returns the values of a var file, unless it needs HCL's parser.
func readPlain(text string, isJSON bool) (map[string]eval.Value, bool) {
	r := &plainReader{rest: text, json: isJSON, short: map[string]eval.Value{}}
	if isJSON {
		r.skip(true)
		r.expect("{")
	} else {
		r.rest += "\n}"
	}
	object := r.object(0)
	r.skip(true)
	values := make(map[string]eval.Value, len(object.Keys))
	for i, key := range object.Keys {
		values[key] = object.Items[i]
	}
	return values, !r.failed && r.rest == ""
}

func (r *plainReader) fail() { r.failed, r.rest = true, "" }

func (r *plainReader) take(prefix string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, prefix)
	return found
}

func (r *plainReader) expect(prefix string) {
	if !r.take(prefix) {
		r.fail()
	}
}

// skip passes over blanks and comments, and over line ends if asked to.
func (r *plainReader) skip(lines bool) {
	for {
		switch r.rest = strings.TrimLeft(r.rest, " \t\r"); {
		case (lines || r.json) && r.take("\n"):
		case r.take("#") || r.take("//"):
			r.rest = r.rest[max(strings.IndexByte(r.rest, '\n'), 0):]
		case r.take("/*"):
			_, r.rest, _ = strings.Cut(r.rest, "*/")
		default:
			return
		}
	}
}

func (r *plainReader) value(depth int) eval.Value {
	switch r.values++; {
	case depth > maxPlainDepth || r.values > maxPlainValues:
		r.fail()
		return eval.Unknown
	case r.take("{"):
		return r.object(depth)
	case r.take("["):
		return r.list(depth)
	case strings.HasPrefix(r.rest, "<<"):
		return r.heredoc()
	}
	token := r.token()
	if len(token) > 4 {
		return r.scalar(token)
	}
	if r.short[token] == nil {
		r.short[token] = r.scalar(token)
	}
	return r.short[token]
}

// token takes a quoted string or a word.
func (r *plainReader) token() (token string) {
	end := max(strings.IndexAny(r.rest, " \t\r\n,=:]}#/"), 0)
	if strings.HasPrefix(r.rest, `"`) {
		for end = 1; end < len(r.rest) && r.rest[end] != '"'; end++ {
			if r.rest[end] == '\\' {
				end++
			}
		}
		end = min(end+1, len(r.rest))
	}
	token, r.rest = r.rest[:end], r.rest[end:]
	return token
}

var (
	plainName    = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)
	plainInteger = regexp.MustCompile(`^(0|-?[1-9]\d{0,30})$`)
	plainNumber  = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][+-]?\d+)?$`)
	heredocStart = regexp.MustCompile(`^<<-?([A-Za-z_][\w-]*)\r?\n`)
)

func (r *plainReader) scalar(token string) eval.Value {
	switch {
	case token == "null":
		return eval.Null
	case token == "true" || token == "false":
		return eval.FromCty(cty.BoolVal(token == "true"))
	case strings.HasPrefix(token, `"`):
		return eval.Text(r.unquote(token))
	case plainInteger.MatchString(token):
		return eval.Text(token) // evaluation takes "1" for 1, and a text is much the smaller
	case plainNumber.MatchString(token):
		return r.parsed(token)
	}
	r.fail()
	return eval.Unknown
}

func (r *plainReader) unquote(token string) (text string) {
	var err error
	switch {
	case r.json && strings.Contains(token, `\`):
		err = json.Unmarshal([]byte(token), &text)
	case !r.json && (isTemplate(token) || strings.Contains(token, `\`)):
		text = eval.String(r.parsed(token))
	default:
		text, err = strconv.Unquote(token)
	}
	if err != nil {
		r.fail()
	}
	return cty.NormalizeString(text)
}

func isTemplate(text string) bool {
	return strings.Contains(text, "${") || strings.Contains(text, "%{")
}

// parsed leaves one value to HCL.
func (r *plainReader) parsed(text string) eval.Value {
	if len(text) <= maxSettingsSyntax || !isTemplate(text) {
		if body, fault := parseNative([]byte("x = " + text + "\n")); fault == nil {
			return eval.Literal(argument(body.Attributes, "x"))
		}
	}
	r.fail()
	return eval.Unknown
}

func (r *plainReader) heredoc() eval.Value {
	if start := heredocStart.FindStringSubmatch(r.rest); start != nil {
		end := len(start[0])
		for line := range strings.Lines(r.rest[end:]) {
			if end += len(line); strings.TrimSpace(line) == start[1] && r.rest[end:] != "}" {
				text := r.rest[:end-1]
				r.rest = r.rest[end-1:]
				return r.parsed(text)
			}
		}
	}
	r.fail()
	return eval.Unknown
}

func (r *plainReader) list(depth int) eval.Value {
	list := eval.List()
	for r.skip(true); !r.failed && !r.take("]"); r.skip(true) {
		list.Items = append(list.Items, r.value(depth+1))
		if r.skip(true); !strings.HasPrefix(r.rest, "]") {
			r.expect(",")
		}
	}
	return list
}

// object reads up to a closing brace. At depth 0 of the native syntax, only a line's end separates the entries.
func (r *plainReader) object(depth int) *eval.Collection {
	type entry struct {
		key   string
		value eval.Value
	}
	var entries []entry
	isBody := depth == 0 && !r.json
	for r.skip(true); !r.failed && !r.take("}"); r.skip(true) {
		key := r.token()
		if isName := plainName.MatchString(key); !isName && isBody {
			r.fail()
		} else if !isName {
			key = eval.String(r.scalar(key))
		}
		if r.skip(false); isBody || !r.take(":") {
			r.expect("=")
		}
		r.skip(false)
		entries = append(entries, entry{key, r.value(depth + 1)})
		if r.skip(false); isBody || !r.take(",") && !strings.HasPrefix(r.rest, "}") {
			r.expect("\n")
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(a.key, b.key) })
	object := &eval.Collection{
		Map: true, Keys: make([]string, 0, len(entries)), Items: make([]eval.Value, 0, len(entries)),
	}
	for i, e := range entries {
		if isReplaced := i+1 < len(entries) && entries[i+1].key == e.key; !isReplaced {
			object.Keys, object.Items = append(object.Keys, e.key), append(object.Items, e.value)
		} else if depth == 0 || r.json {
			r.fail()
		}
	}
	return object
}
