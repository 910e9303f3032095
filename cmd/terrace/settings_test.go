package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/google/go-cmp/cmp"
)

var updateSettings = flag.Bool("update-settings", false, "rewrite the table in docs/settings.md")

func TestTheSettingsReferenceListsTheFlags(t *testing.T) {
	var rows []*kong.Flag
	takenBy := map[string][]string{}
	for _, name := range []string{"serve", "worker"} {
		for _, command := range newParser().Model.Children {
			for _, flag := range command.Flags {
				if command.Name != name {
					continue
				}
				if len(flag.Envs) != 1 || flag.Envs[0] != "TERRACE_"+strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")) {
					t.Fatalf("--%s has the variables %v", flag.Name, flag.Envs)
				}
				if takenBy[flag.Name] == nil {
					rows = append(rows, flag)
				}
				takenBy[flag.Name] = append(takenBy[flag.Name], name)
			}
		}
	}
	const heading = "| Variable | For | Default | Meaning |\n|---|---|---|---|\n"
	table := heading
	for _, flag := range rows {
		value := map[string]string{"data-dir": "`~/.terrace`", "workers": "by machine"}[flag.Name]
		if value == "" && flag.Default != "" {
			value = "`" + flag.Default + "`"
		}
		table += fmt.Sprintf("| `%s` | %s | %s | %s |\n",
			flag.Envs[0], strings.Join(takenBy[flag.Name], ", "), value, flag.Help)
	}

	const page = "../../docs/settings.md"
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	intro, _, _ := strings.Cut(string(text), heading)
	if *updateSettings {
		text = []byte(intro + table)
		if err := os.WriteFile(page, text, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(string(text), intro+table); diff != "" {
		t.Errorf("run `go test ./cmd/terrace -update-settings`:\n%s", diff)
	}
}
