package config

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v4"
)

var update = flag.Bool("update", false, "rewrite the published JSON Schema")

const schemaFile = "../../docs/terrace.schema.json"

func schemaOf(t reflect.Type, rule check) *jsonschema.Schema {
	switch {
	case t == durationType:
		return &jsonschema.Schema{Type: "string", Pattern: durationShape.String()}
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem(), rule)
	case t.Kind() == reflect.Slice:
		return &jsonschema.Schema{Type: "array", Items: schemaOf(t.Elem(), rule)}
	case t.Kind() == reflect.Map:
		return &jsonschema.Schema{
			Type: "object", AdditionalProperties: &jsonschema.Schema{Types: []string{"string", "number", "boolean"}},
		}
	case t.Kind() == reflect.Int:
		return &jsonschema.Schema{Type: "integer", Minimum: new(0.0), Maximum: new(65535.0)}
	case t.Kind() == reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	case t.Kind() == reflect.Struct:
		return objectSchema(t)
	}
	schema := &jsonschema.Schema{Type: "string"}
	if rule.pattern != nil {
		schema.Pattern = rule.pattern.String()
	}
	for _, choice := range rule.choices {
		schema.Enum = append(schema.Enum, choice)
	}
	return schema
}

func objectSchema(t reflect.Type) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}}}
	for _, f := range fieldsOf(t) {
		schema.Properties[f.key] = schemaOf(f.typ, checks[f.check])
		schema.Properties[f.key].Description = f.doc
		if f.required {
			schema.Required = append(schema.Required, f.key)
		}
	}
	return schema
}

func configSchema() *jsonschema.Schema {
	schema := objectSchema(reflect.TypeFor[Config]())
	schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", File
	schema.PatternProperties = map[string]*jsonschema.Schema{"^" + anchorPrefix: {Description: "Holds YAML anchors."}}
	return schema
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestPublishedSchemaIsCurrent(t *testing.T) {
	want, err := json.MarshalIndent(configSchema(), "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	if want = append(want, '\n'); *update {
		if err := os.WriteFile(schemaFile, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if readFile(t, schemaFile) != string(want) {
		t.Error("the schema is out of date; run: go test ./internal/config -update")
	}
}

func TestManualNamesEveryKey(t *testing.T) {
	manual := readFile(t, "../../docs/configuration.md")
	var visit func(*jsonschema.Schema)
	visit = func(schema *jsonschema.Schema) {
		if schema.Items != nil {
			visit(schema.Items)
		}
		for key, property := range schema.Properties {
			if !strings.Contains(manual, "`"+key+"`") {
				t.Errorf("docs/configuration.md does not mention `%s`", key)
			}
			visit(property)
		}
	}
	visit(configSchema())
}

func TestExamplesInTheManualMeetReaderAndSchema(t *testing.T) {
	schema, err := configSchema().Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	manual := readFile(t, "../../docs/configuration.md") + readFile(t, "../../docs/layouts.md")
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(manual, -1)
	if len(examples) == 0 {
		t.Fatal("no examples found")
	}
	for _, example := range examples {
		var instance any
		if _, err := Parse([]byte(example[1])); err != nil {
			t.Errorf("%v, in\n%s", err, example[1])
		} else if err := yaml.Unmarshal([]byte(example[1]), &instance); err != nil {
			t.Error(err)
		} else if err := schema.Validate(instance); err != nil {
			t.Errorf("%v, in\n%s", err, example[1])
		}
	}
	if schema.Validate(map[string]any{"auto_merge": "yes"}) == nil ||
		schema.Validate(map[string]any{"layer": []any{}}) == nil {
		t.Error("the schema accepts what the reader refuses")
	}
}
