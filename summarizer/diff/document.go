package diff

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v4"
)

// YAML is slow to parse. Past these bytes, in one string or in one plan, it is compared line by line.
const (
	maxYAML     = 256 << 10
	maxPlanYAML = 8 << 20
)

func parseJSON(text string) (Value, bool) {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return Value{}, false
	}
	var v Value
	err := json.Unmarshal([]byte(text), &v)
	return v, err == nil
}

// Document reads the values in a JSON or YAML string, whatever its size and features. Aliases read as null.
// A stream is read up to its first error.
func Document(text string) (Value, bool) {
	if v, ok := parseJSON(text); ok {
		return v, true
	}
	stream, ok := parseYAML(text)
	if len(stream.documents.Items) == 1 {
		return stream.documents.Items[0], ok
	}
	return stream.documents, ok
}

// parseYAMLPair reads two strings whose values tell all that differs between them, but for spacing and quotes.
func parseYAMLPair(before, after string) (old, next Value, ok bool) {
	if len(before) > maxYAML || len(after) > maxYAML || !strings.Contains(before, ":") || !strings.Contains(after, ":") {
		return old, next, false
	}
	a, wasYAML := parseYAML(before)
	b, isYAML := parseYAML(after)
	ok = wasYAML && isYAML && !a.lossy && !b.lossy && slices.Equal(a.comments, b.comments) && sameOrder(a.keys, b.keys)
	if old, next = a.documents, b.documents; len(old.Items) == 1 && len(next.Items) == 1 {
		return old.Items[0], next.Items[0], ok
	}
	return old, next, ok
}

// sameOrder reports whether the items that both sides have come in the same order.
func sameOrder(a, b []string) bool {
	positions, last := positionsOf(a), -1
	for _, item := range b {
		if at := positions[item]; len(at) == 1 {
			if at[0] < last {
				return false
			}
			last = at[0]
		}
	}
	return true
}

// A yamlStream is some documents, and what their values do not show.
type yamlStream struct {
	documents Value
	comments  []string
	keys      []string // their paths, in the order written
	lossy     bool     // it has aliases, tags, bare scalars, an error, or keys that are repeated or no scalars
}

// parseYAML reads a stream, and reports whether it has a mapping or a sequence.
func parseYAML(text string) (yamlStream, bool) {
	s := yamlStream{documents: Value{Kind: List}}
	if !strings.Contains(text, ":") && !strings.Contains(text, "- ") {
		return s, false
	}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var node yaml.Node
		if err := decoder.Decode(&node); err != nil || len(node.Content) != 1 {
			s.lossy = s.lossy || !errors.Is(err, io.EOF)
			return s, slices.ContainsFunc(s.documents.Items, Value.IsContainer)
		}
		s.noteComments(&node)
		document := s.value(node.Content[0], strconv.Itoa(len(s.documents.Items)), 0)
		s.lossy = s.lossy || !document.IsContainer() && document.Kind != Null
		s.documents.Items = append(s.documents.Items, document)
	}
}

func (s *yamlStream) noteComments(node *yaml.Node) {
	if comment := node.HeadComment + node.LineComment + node.FootComment; comment != "" {
		s.comments = append(s.comments, comment)
	}
}

func (s *yamlStream) value(node *yaml.Node, path string, depth int) Value {
	s.noteComments(node)
	s.lossy = s.lossy || node.Style&yaml.TaggedStyle != 0
	switch {
	case node.Kind == yaml.AliasNode || depth > MaxDepth: // aliases can expand without bound
		s.lossy = true
		return Value{}
	case node.Kind == yaml.ScalarNode:
		return yamlScalar(node)
	case node.Kind == yaml.SequenceNode:
		v := Value{Kind: List}
		for i, item := range node.Content {
			v.Items = append(v.Items, s.value(item, path+"."+strconv.Itoa(i), depth+1))
		}
		return v
	}
	v, seen := Value{Kind: Object}, map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0].Value
		s.noteComments(pair[0])
		s.lossy = s.lossy || seen[key] || pair[0].Kind != yaml.ScalarNode
		at := path + "." + Clip(key, maxLabel)
		s.keys, seen[key] = append(s.keys, at), true
		item := s.value(pair[1], at, depth+1)
		item.Key = key
		v.Items = append(v.Items, item)
	}
	v.sortKeys()
	return v
}

// oldBooleans are words that YAML 1.1, which Helm and Kubernetes read, takes for booleans unless they are quoted.
var oldBooleans = []string{"y", "n", "yes", "no", "on", "off"}

func yamlScalar(node *yaml.Node) Value {
	switch tag, plain := node.ShortTag(), node.Style == 0; {
	case tag == "!!null":
		return Value{}
	case plain && (tag == "!!bool" || slices.Contains(oldBooleans, strings.ToLower(node.Value))):
		return Value{Kind: Bool, Text: node.Value}
	case plain && (tag == "!!int" || tag == "!!float"):
		return Value{Kind: Number, Text: node.Value}
	}
	return Value{Kind: String, Text: node.Value}
}

func splitLines(text string) Value {
	v := Value{Kind: List}
	for line := range strings.SplitSeq(text, "\n") {
		v.Items = append(v.Items, Value{Kind: String, Text: line})
	}
	return v
}
