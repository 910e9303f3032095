package pattern_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/planner/internal/pattern"
)

// Discovery is the judge: under the entries, a unit has the value that it was meant to have, or none.
func TestEntriesGiveNoUnitAnothersValue(t *testing.T) {
	given, meant := 0, 0
	for seed := range uint64(120) {
		r := rand.New(rand.NewPCG(seed, 16))
		pick := func(options ...string) string { return options[r.IntN(len(options))] }
		tree, declared := fstest.MapFS{}, "layers:\n"
		var all []pattern.Unit
		for range 1 + r.IntN(25) {
			dir := pick("a/", "a/x/", "b c/", "") + pick("k", "l", "m,n", "o", "[p]", "q", "r") + pick("", "", "/tf")
			if tree[dir+"/main.tf"] != nil {
				continue
			}
			tree[dir+"/main.tf"] = &fstest.MapFile{Data: []byte("terraform {\nbackend \"s3\" {}\n}")}
			labels := strings.Fields(pick("shared", "dev prod", "dev prod weu-prod", "weu-prod itn-prod", "acme prod"))
			declared += fmt.Sprintf("  - {dir: %q, environments: [%s]}\n", dir, strings.Join(labels, ", "))
			for _, label := range labels {
				all = append(all, pattern.Unit{Dir: dir, Label: label})
			}
		}
		want := map[string]string{}
		var settings []pattern.Setting
		for _, name := range []string{"bucket", "region"} {
			units, kind := map[string][]pattern.Unit{}, r.IntN(4)
			for _, u := range all {
				value := []string{pick("", "v", "w"), u.Label, pick("", "v", "v", "v", "v", "v"), u.Dir[:1]}[kind]
				units[value], want[fmt.Sprint(u, name)] = append(units[value], u), value
			}
			for value, some := range units {
				if value != "" {
					settings = append(settings, pattern.Setting{Key: pattern.BackendConfig, Name: name, Value: value, Units: some})
				}
			}
		}
		slices.SortFunc(settings, func(a, b pattern.Setting) int { return strings.Compare(a.Name+a.Value, b.Name+b.Value) })
		for _, entry := range pattern.Cover(all, settings) {
			declared += strings.Join(entry.Lines(), "\n") + "\n"
		}
		cfg, err := config.Parse([]byte(declared))
		if err != nil {
			t.Fatalf("%v in\n%s", err, declared)
		}
		repo, err := planner.Discover(tree, cfg, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, u := range repo.Units {
			for _, name := range []string{"bucket", "region"} {
				got, value := u.BackendConfig[name], want[fmt.Sprint(pattern.Unit{Dir: u.Dir, Label: u.Label}, name)]
				if got != "" && got != value {
					t.Fatalf("seed %d: %s@%s has %s %q, want %q, under\n%s", seed, u.Dir, u.Label, name, got, value, declared)
				}
				given, meant = given+min(len(got), 1), meant+min(len(value), 1)
			}
		}
	}
	if given < meant*9/10 {
		t.Errorf("only %d of %d values were given", given, meant)
	}
}
