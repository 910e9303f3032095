package e2e

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/testkit/fakegithub"
)

type files = fakegithub.Files

const appModule = "modules/app/main.tf"

// header starts a root whose backend and variables come from a file for each environment.
const header = `terraform {
  backend "http" {}
}
variable "environment" { type = string }
variable "size" { type = number }
`

// image is the module that every app calls, on some image.
func image(name string) files {
	return files{appModule: fmt.Sprintf(`variable "size" { type = number }
resource "terraform_data" "server" {
  count = var.size
  input = %q
}
output "image" { value = %[1]q }
`, name)}
}

const appCode = `module "app" {
  source = "../../modules/app"
  size   = var.size
}
output "image" { value = module.app.image }
`

// layer is a root with one state for each of the world's environments, named "LAYER-ENV".
func (w *world) layer(name, code string) files {
	layer := files{"layers/" + name + "/main.tf": header + code}
	for _, environment := range w.environments {
		layer["layers/"+name+"/"+environment+".tfvars"] = vars(environment, 1)
		layer["layers/"+name+"/"+environment+".tfbackend"] = w.states.Backend(name + "-" + environment)
	}
	return layer
}

func code(layer, text string) files { return files{"layers/" + layer + "/main.tf": header + text} }

func vars(environment string, size int) string {
	return fmt.Sprintf("environment = %q\nsize = %d\n", environment, size)
}

// provides is a layer's code that keeps a value and gives it as an output.
func provides(expression string) string {
	return fmt.Sprintf(`resource "terraform_data" "it" { input = %s }
output "value" { value = terraform_data.it.output }
`, expression)
}

// backend starts a root that has one state.
func (w *world) backend(state string) string {
	return fmt.Sprintf("terraform {\n  backend \"http\" {\n%s  }\n}\n", w.states.Backend(state))
}

// reads is a layer's code that passes on the output of another in the same environment.
func (w *world) reads(upstream string) string { return w.readsState(upstream + "-${var.environment}") }

func (w *world) readsState(state string) string {
	const block = "data \"terraform_remote_state\" \"up\" {\n  backend = \"http\"\n  config = { address = \"%s\" }\n}\n"
	return fmt.Sprintf(block,
		w.states.Address("")+state) + provides("data.terraform_remote_state.up.outputs.value")
}

func join(sets ...files) files {
	all := files{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return all
}

func config(text string) files { return files{"terrace.yaml": text} }

// byHand applies a layer of some files with plain Terraform, as a person or another pipeline would.
func (w *world) byHand(tree files, layer string, environments ...string) {
	w.t.Helper()
	for _, environment := range environments {
		w.terraform(tree, layer, environment, "apply", "-auto-approve", "-var-file="+environment+".tfvars")
	}
}

func (w *world) terraform(tree files, layer, environment string, args ...string) {
	w.t.Helper()
	if err := w.runIn(w.write(tree), "terraform", layer, environment, args...); err != nil {
		w.t.Fatal(err)
	}
}

// write puts files in a new directory.
func (w *world) write(tree files) string {
	root := w.t.TempDir()
	for name, text := range tree {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755); err != nil {
			w.t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o644); err != nil {
			w.t.Fatal(err)
		}
	}
	return root
}

// runIn runs init and one more command in a layer, with a data directory of their own.
func (w *world) runIn(root, tool, layer, environment string, args ...string) error {
	environ := append(slices.Clip(w.environ), "TF_DATA_DIR="+filepath.Join(root, ".data", layer, environment))
	for _, args := range [][]string{{"init", "-backend-config=" + environment + ".tfbackend"}, args} {
		cmd := exec.Command(tool, args...)
		cmd.Dir, cmd.Env = filepath.Join(root, "layers", layer), environ
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s %s: %w\n%s", tool, strings.Join(args, " "), err, out)
		}
	}
	return nil
}
