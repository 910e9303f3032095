package diff

import (
	"errors"
	"io"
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

// parseYAML reads a stream of mappings or sequences. Several documents become a list.
func parseYAML(text string) (Value, bool) {
	if len(text) > maxYAML || !strings.Contains(text, ":") {
		return Value{}, false
	}
	documents := Value{Kind: List}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var node yaml.Node
		err := decoder.Decode(&node)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil || len(node.Content) != 1 {
			return Value{}, false
		}
		document, ok := fromYAML(node.Content[0], 0)
		if !ok || !document.IsContainer() {
			return Value{}, false
		}
		documents.Items = append(documents.Items, document)
	}
	if len(documents.Items) == 1 {
		return documents.Items[0], true
	}
	return documents, len(documents.Items) > 0
}

// fromYAML refuses aliases, which can expand without bound, and custom tags, whose change would go unseen.
func fromYAML(node *yaml.Node, depth int) (Value, bool) {
	tag := node.ShortTag()
	if node.Kind == yaml.AliasNode || depth > MaxDepth || !strings.HasPrefix(tag, "!!") {
		return Value{}, false
	}
	switch {
	case tag == "!!null":
		return Value{}, true
	case node.Kind == yaml.ScalarNode && node.Style == 0 && tag == "!!bool":
		return Value{Kind: Bool, Text: node.Value}, true
	case node.Kind == yaml.ScalarNode && node.Style == 0 && (tag == "!!int" || tag == "!!float"):
		return Value{Kind: Number, Text: node.Value}, true
	case node.Kind == yaml.ScalarNode:
		return Value{Kind: String, Text: node.Value}, true
	}
	v, step := Value{Kind: List}, 1
	if node.Kind == yaml.MappingNode {
		v.Kind, step = Object, 2
	}
	for i := step - 1; i < len(node.Content); i += step {
		item, ok := fromYAML(node.Content[i], depth+1)
		if !ok {
			return Value{}, false
		}
		if v.Kind == Object {
			item.Key = node.Content[i-1].Value
		}
		v.Items = append(v.Items, item)
	}
	v.sortKeys()
	return v, true
}

func splitLines(text string) Value {
	v := Value{Kind: List}
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		v.Items = append(v.Items, Value{Kind: String, Text: line})
	}
	return v
}
