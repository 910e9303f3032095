package tfconfig_test

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/tfconfig"
)

func tree(files map[string]string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, text := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return fsys
}

func TestFilesAreMergedAsTheToolDoes(t *testing.T) {
	fsys := tree(map[string]string{
		"a_override.tf": `module "a" { version = "2.0.0" }`,
		"main.tf":       "\ufeffmodule \"a\" {\r\n source = \"x/y/z\"\r\n version = \"1.0.0\"\r\n}\r\n",
		"b.tf":          `module "b" { source = "./tf" }`,
		"b.tofu":        `module "b" { source = "./${var.dir}" }`,
		"c.tf.json":     `{"module": {"c": {"source": "../c"}}}`,
		".hidden.tf":    "broken {",
	})
	for tofu, b := range map[bool]tfconfig.Call{false: {Source: "./tf"}, true: {Computed: true}} {
		module, err := tfconfig.Load(fsys, ".", tofu)
		want := map[string]tfconfig.Call{"a": {Source: "x/y/z", Version: "2.0.0"}, "b": b, "c": {Source: "../c"}}
		if diff := cmp.Diff(want, module.Calls); err != nil || module.Broken || diff != "" {
			t.Errorf("tofu %v: broken %v, %v\n%s", tofu, module.Broken, err, diff)
		}
	}
}

func TestOnlyWrittenOutValuesAreRead(t *testing.T) {
	values, err := tfconfig.Values(
		tree(
			map[string]string{"a.tfvars": "a = {b = [\"one\", -1], \"c\" = <<E\ntwo\nE\n}\nd = [for x in [\"three\"] : x]\n"},
		),
		"a.tfvars",
	)
	if got := tfconfig.Strings(
		values["a"],
	); err != nil || !slices.Equal(got, []string{"one", "two\n"}) ||
		values["d"].IsKnown() {
		t.Errorf("got %q and %#v, %v", got, values["d"], err)
	}
}

func TestEndlessNestingIsNotParsed(t *testing.T) {
	for name, text := range map[string]string{
		"a.tf":      "locals { a = " + strings.Repeat("(", 200_000),
		"b.tf":      "locals { a = " + strings.Repeat("!", 200_000) + "true }",
		"c.tf.json": strings.Repeat("[", 200_000),
	} {
		if _, err := tfconfig.Values(
			tree(map[string]string{name: text}),
			name,
		); err == nil ||
			!strings.Contains(err.Error(), "nested") {
			t.Errorf("%s: %v", name, err)
		}
	}
	const long = "locals {\n a = b ? [-1, \"%{if c}${d[*]}%{endif}\"] : !e\n}\n"
	if module, err := tfconfig.Load(
		tree(map[string]string{"a.tf": strings.Repeat(long, 2000)}),
		".",
		false,
	); err != nil ||
		module.Broken {
		t.Errorf("a long, shallow file was refused: %v", err)
	}
}
