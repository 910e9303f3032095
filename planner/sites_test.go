package planner_test

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/planner"
)

func TestReadSitesDifferInAllThatLocatesAState(t *testing.T) {
	const settings = "bucket = \"states\"\nkey = \"main.tfstate\"\nworkspace_key_prefix = %s\n"
	const reader = `data "terraform_remote_state" "it" {
  for_each  = toset(["base", "other"])
  backend   = "s3"
  workspace = "dev"
  config    = { ` + settings + ` }
}
output "names" { value = [for state in data.terraform_remote_state.it : state.outputs.name] }`
	files := fstest.MapFS{
		"app/main.tf": {Data: fmt.Appendf(nil, reader+"\nterraform {\nbackend \"local\" {}\n}", "each.key")},
		"base/main.tf": {Data: []byte(
			"terraform {\nbackend \"s3\" {\nbucket = \"states\"\nkey = \"base/dev/main.tfstate\"\n}\n}")},
	}
	repo, err := planner.Discover(files, config.Config{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	ids := map[string]string{}
	for _, unit := range repo.Units {
		ids[unit.Dir] = unit.ID
	}
	sites := repo.ReadSites(ids["app"], ids["base"])
	if len(sites) != 1 || sites[0].Where["config.workspace_key_prefix"] != "^base$" {
		t.Errorf("the sites are %+v", sites)
	}
}
