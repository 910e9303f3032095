// Package plantest writes plan JSON for tests.
package plantest

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
)

// Object is a JSON object.
type Object = map[string]any

// Resource is an entry of resource_changes or resource_drift.
type Resource Object

// Change makes an entry from an address, actions joined by commas, and the two values as JSON. Its masks mark nothing.
// Module keys in the address must hold no dots.
func Change(address, actions, before, after string) Resource {
	r := Resource{"address": address, "mode": "managed", "provider_name": "registry.terraform.io/hashicorp/test"}
	r["change"] = Object{
		"actions": strings.Split(actions, ","), "before": raw(before), "after": raw(after),
		"after_unknown": Object{}, "before_sensitive": Object{}, "after_sensitive": Object{},
	}
	rest := address
	for strings.HasPrefix(rest, "module.") {
		rest = strings.SplitN(rest, ".", 3)[2]
		r["module_address"] = strings.TrimSuffix(address, "."+rest)
	}
	if name, ok := strings.CutPrefix(rest, "data."); ok {
		r["mode"], rest = "data", name
	}
	rest, _, _ = strings.Cut(rest, "[")
	r["type"], r["name"], _ = strings.Cut(rest, ".")
	return r
}

// With sets a field of the entry's change to some JSON.
func (r Resource) With(field, value string) Resource {
	change := maps.Clone(r["change"].(Object))
	change[field] = raw(value)
	r = maps.Clone(r)
	r["change"] = change
	return r
}

// Set sets a text field of the entry itself, such as action_reason.
func (r Resource) Set(field, value string) Resource {
	r = maps.Clone(r)
	r[field] = value
	return r
}

// Output makes an entry of output_changes.
func Output(action, before, after string) any {
	return Change("output.x", action, before, after).With("before_sensitive", "false").
		With("after_sensitive", "false")["change"]
}

// JSON is a plan with these changes.
func JSON(changes ...Resource) []byte { return Document(nil, changes...) }

// Document is a plan with these changes and further top-level fields.
func Document(fields Object, changes ...Resource) []byte {
	doc := Object{"format_version": "1.2", "terraform_version": "1.15.5", "resource_changes": changes}
	maps.Copy(doc, fields)
	return []byte(Encode(doc))
}

// Encode is a value as JSON; for a string, the literal that holds it.
func Encode(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("plantest: %v", err))
	}
	return string(data)
}

func raw(text string) json.RawMessage {
	if text == "" {
		text = "null"
	}
	return json.RawMessage(text)
}
