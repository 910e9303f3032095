package providers

import (
	"fmt"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/testkit/testenv"
)

var varied = files{
	"main.tf": "\ufeff" + strings.ReplaceAll(`
		terraform {
		  required_providers {
		    renamed  = { "source" = "Acme/Widget", version = ">= 1.0", configuration_aliases = [renamed.east] }
		    old      = "~> 2.0"
		    replaced = { source = "acme/before" }
		  }
		}
		provider "configured" { version = "< 9" }
		resource "implied_thing" "a" {}
		resource "widget_thing" "a" { provider = renamed.east }
		resource "widget_other" "a" { provider = "renamed.east" }
		resource "terraform_data" "builtin" {}
		ephemeral "passing_secret" "a" {}
		check "c" {
		  data "checked_thing" "a" {}
		  assert {
		    condition     = data.checked_thing.a.ok
		    error_message = "no"
		  }
		}
		module "child" { source = "./unused" }
		`, "\n", "\r\n"),
	"a_override.tf": `
		terraform {
		  required_providers {
		    replaced = { source = "example.test/acme/after" }
		  }
		}
		resource "widget_thing" "a" { count = 1 }
		module "child" { source = "./child" }`,
	"twin.tf":        `provider "forterraform" {}`,
	"twin.tofu":      `provider "fortofu" {}`,
	".hidden.tf":     `provider "hidden" {}`,
	"unused/main.tf": `provider "unused" {}`,
	"child/main.tf.json": `{
		"terraform": {"required_providers": {"w": {"source": "acme/widget", "version": "< 3"}}},
		"data": {"widget_facts": {"a": {"provider": "w"}}},
		"resource": {"implied_more": {"a": {"provisioner": [{"local-exec": {"command": "true"}}]}}}}`,
}

func TestScanFindsTheProvidersThatTheToolDoes(t *testing.T) {
	for tool, registry := range map[string]string{"terraform": TerraformRegistry, "tofu": OpenTofuRegistry} {
		request := job(t, varied)
		found, sure := scan(request.Dir, tool == "tofu")
		if !sure || !found.localExec {
			t.Fatalf("%s: sure is %v of %v", tool, sure, found)
		}
		var listing []byte
		for _, subcommand := range []string{"get", "providers"} {
			command := exec.Command(testenv.Tool(t, tool), subcommand)
			command.Dir, command.Env = request.Dir, testenv.Environ(t)
			var err error
			if listing, err = command.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, listing)
			}
		}
		var want []string
		for _, match := range regexp.MustCompile(`provider\[(.*?)]`).FindAllStringSubmatch(string(listing), -1) {
			if !strings.Contains(match[1], "/builtin/") {
				want = append(want, match[1])
			}
		}
		if diff := cmp.Diff(distinct(want), slices.Sorted(maps.Keys(found.bySource))); diff != "" {
			t.Errorf("-%s +scan:\n%s", tool, diff)
		}
		if got := fmt.Sprint(
			found.bySource[registry+"/acme/widget"],
		); got != "{[< 3 >= 1.0] [widget_facts widget_other widget_thing]}" {
			t.Errorf("%s: acme/widget needs %s", tool, got)
		}
	}
}

func TestScanLeavesUnclearCodeToTerraform(t *testing.T) {
	const many = 100_000
	for name, code := range map[string]files{
		"a syntax error":        {"main.tf": "resource {"},
		"a missing module":      {"main.tf": `module "m" { source = "./missing" }`},
		"a module not fetched":  {"main.tf": `module "m" { source = "acme/m/aws" }`},
		"a module cycle":        {"main.tf": `module "m" { source = "./" }`},
		"a computed constraint": {"main.tf": requiring("${var.v}")},
		"an enormous version":   {"main.tf": requiring(strings.Repeat("9", 30))},
		"deep brackets":         {"main.tf": "a = " + strings.Repeat("(", many) + "1" + strings.Repeat(")", many)},
		"deep operators":        {"main.tf": "a = " + strings.Repeat("!", many) + "true"},
		"deep splats":           {"main.tf": "a = b" + strings.Repeat("[*]", many)},
		"deep JSON":             {"main.tf.json": `{"a":` + strings.Repeat("[", many) + strings.Repeat("]", many) + "}"},
	} {
		if found, sure := scan(testenv.Files(t, code), false); sure {
			t.Errorf("%s: sure of %v", name, found)
		}
	}
}

func TestScanReadsALargeLayer(t *testing.T) {
	var code strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&code, "resource \"aws_vpc\" \"r%d\" { count = !var.a ? -1 : length(var.b[*].c) }\n", i)
	}
	if found, sure := scan(testenv.Files(t, files{"main.tf": code.String()}), false); !sure || len(found.bySource) != 1 {
		t.Errorf("sure is %v of %v", sure, found)
	}
}
