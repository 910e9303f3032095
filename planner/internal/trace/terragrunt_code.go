package trace

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/tfconfig"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/source"
)

// generated is what a generate block writes into the working copy.
type generated struct {
	name, origin string
	line         int
	contents     []string // each that it may have, with holes
	yields       bool     // a file of that name stays
}

// parseable lets a text with holes go through a parser.
func parseable(text string) []byte {
	return []byte(strings.ReplaceAll(text, eval.Hole, eval.HoleLetter))
}

func (t *Terragrunt) mergeGenerated(c *terragruntConfig) {
	if len(eval.Choices(c.section("generate"))) == 0 {
		return
	}
	blocks, _ := eval.Elements(c.closely().section("generate"))
	for _, block := range blocks {
		label, attribute := eval.String(block.Key), func(name string) eval.Value { return eval.Attr(block.Value, name) }
		delete(t.generated, label)
		if disabled, _ := eval.Truth(attribute("disable")); !disabled {
			t.generated[label] = generated{
				name: path.Clean(eval.String(attribute("path"))), origin: t.session.Tree.Origin(c.file), line: c.lineOf(label),
				contents: eval.Texts(attribute("contents")), yields: eval.String(attribute("if_exists")) == "skip",
			}
		}
	}
}

func (c *terragruntConfig) lineOf(generate string) int {
	for _, block := range c.document.Body.Blocks {
		if block.Type == "generate" && slices.Contains(block.Labels, generate) {
			return block.TypeRange.Start.Line
		}
	}
	return 1
}

// wholeContent is what file or templatefile gives. In an included file, a relative path may start at either file.
func (c *terragruntConfig) wholeContent(text string, variables []eval.Value) eval.Value {
	name, ok := c.locate(text)
	if !ok || !eval.Exact(text) {
		return eval.Unknown
	}
	if !c.session.Tree.Exists(name) {
		name = c.moduleDir + "/" + text
	}
	content, ok := c.session.Text(name)
	if !ok || len(variables) == 0 {
		return c.session.Content(name)
	}
	return render(source.ParseTemplate([]byte(content)), variables[0], c.scope)
}

func (g generated) isCode() bool {
	return tfconfig.IsCode(g.name) || strings.HasSuffix(g.name, eval.Hole)
}

// holeLine finds a line that is nothing but a hole, and so stands for whole arguments or blocks.
var holeLine = regexp.MustCompile(`(?m)^[ \t]*` + eval.Hole + `[ \t\r]*$`)

// code parses every content that the file may have as one file. A mistake in it may be due to a hole, so it is left
// for Terraform to find.
func (g generated) code() *source.File {
	text := holeLine.ReplaceAllString(strings.Join(g.contents, "\n"), "")
	file := source.ParseFile(parseable(text), tfconfig.IsJSON(g.name))
	file.Fault = nil
	for _, block := range file.Blocks {
		block.Line = g.line
	}
	return file
}

// isUnknownCode reports whether a hole stands outside all blocks, or for a whole module's source.
func (g generated) isUnknownCode() bool {
	if !g.isCode() {
		return false
	}
	return slices.ContainsFunc(g.contents, func(text string) bool {
		return !eval.Exact(text) && (unknownSource.MatchString(text) || hasHoleAtTop(text))
	})
}

var unknownSource = regexp.MustCompile(`\bmodule\s+"[^"]*"\s*\{[^{}]*?\bsource\s*=\s*"?` + eval.Hole + `"?\s`)

func hasHoleAtTop(text string) bool {
	tokens, _ := hclsyntax.LexConfig(parseable(text), "", hcl.InitialPos)
	depth := 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace:
			depth++
		case hclsyntax.TokenCBrace:
			depth--
		case hclsyntax.TokenIdent:
			if depth <= 0 && strings.Contains(string(token.Bytes), eval.HoleLetter) {
				return true
			}
		default:
		}
	}
	return false
}

var (
	settingsName = regexp.MustCompile(
		`(?i)^([._-]*(terragrunt|terraform|generated|required|remote|providers?|backend|versions?|state))+\.(tf|tofu)\b`)
	writesCall = regexp.MustCompile(`\bmodule\\?["']?\s*(:|\\?["'])`)
)

// generatesUnknownCode reports whether generated code may call a module unseen. Scripts often write a unit's providers.
// A file that is named for nothing else is believed, unless something that the unit has read holds a module block.
func (t *Terragrunt) generatesUnknownCode() bool {
	holdsCall := func(file string) bool {
		text, isText := t.session.Text(file)
		return !isText || writesCall.MatchString(text)
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(t.generated)), func(g generated) bool {
		return g.isUnknownCode() &&
			(!settingsName.MatchString(g.name) || slices.ContainsFunc(slices.Collect(maps.Keys(t.Files)), holdsCall))
	})
}

// RunsCode reports whether there is anything for Terraform to do in the unit.
func (t *Terragrunt) RunsCode() bool {
	if t.HasSource || len(t.session.Parts(t.Dir)) > 0 || t.generatesUnknownCode() {
		return true
	}
	return t.session.Compose(t.Dir, t.WorkingCopy(t.Dir), true).Has(source.Resource, source.Call, source.Data)
}

// WorkingCopy returns the code that Terraform finds when the unit runs a source: the source's files, those beside
// terragrunt.hcl in their place, and what is generated.
func (t *Terragrunt) WorkingCopy(sourceDir string) map[string]source.Part {
	parts := t.session.Parts(sourceDir)
	maps.Copy(parts, t.session.Parts(t.Dir))
	for _, label := range slices.Sorted(maps.Keys(t.generated)) {
		g := t.generated[label]
		if _, exists := parts[g.name]; !g.isCode() || exists && g.yields {
			continue
		}
		if !tfconfig.IsCode(g.name) {
			g.name = label + ".tf"
		}
		parts[g.name] = source.Part{Origin: g.origin, Generated: g.code()}
	}
	return parts
}

// mergeArguments reads an extra_arguments block. Terraform takes more arguments from TF_CLI_ARGS.
func (t *Terragrunt) mergeArguments(c *terragruntConfig, body *hclsyntax.Body) {
	pass := func(arguments eval.Value) {
		c.mentions("args", arguments)
		eval.Leaves(arguments, "", func(_, text string) { t.arguments = append(t.arguments, text) })
	}
	pass(c.attribute(body, "arguments"))
	variables, _ := eval.Elements(c.attribute(body, "env_vars"))
	for _, variable := range variables {
		name := eval.String(variable.Key)
		if strings.HasPrefix(name, "TF_CLI_ARGS") || !eval.Exact(name) {
			pass(variable.Value)
		} else if name, ok := strings.CutPrefix(name, "TF_VAR_"); ok {
			t.environment[name] = variable.Value
		}
		if text := eval.String(variable.Value); strings.HasPrefix(text, checkout) && strings.HasPrefix(name, "TF_VAR_") {
			c.mention(text, source.Path)
		}
	}
}

var (
	varFileFlag = regexp.MustCompile(`-var-file[= ]+(?:"([^"]+)"|'([^']+)'|(\S+))`)
	varFlag     = regexp.MustCompile(`-var[= ]+["']?([\w-]+)=["']?([^\s"']*)`)
)

// Extras returns the values that reach variables past inputs: from the environment, from generated var files, and from
// those that arguments name. It notes these files as inputs.
func (t *Terragrunt) Extras() map[string]eval.Value {
	extras := maps.Clone(t.environment)
	add := func(settings *source.Settings) {
		for name, value := range settings.Values {
			if earlier, ok := extras[name]; ok {
				value = eval.Either(earlier, value)
			}
			extras[name] = value
		}
	}
	for _, g := range t.generated {
		for _, contents := range g.contents {
			if strings.Contains(g.name, ".tfvars") {
				add(source.ParseSettings(parseable(contents), tfconfig.IsJSON(g.name)))
			}
		}
	}
	arguments := strings.Join(t.arguments, " ")
	for _, match := range varFlag.FindAllStringSubmatch(arguments, -1) {
		value := eval.Value(eval.Text(match[2]))
		if strings.ContainsAny(match[2], "[{") {
			value = eval.Unknown // its meaning depends on the variable's type
		}
		add(&source.Settings{Values: map[string]eval.Value{match[1]: value}})
	}
	for _, match := range varFileFlag.FindAllStringSubmatch(arguments, -1) {
		file := match[1] + match[2] + match[3]
		// The working copy holds the source's files and the unit's.
		for _, dir := range append([]string{t.Dir}, t.Sources...) {
			r := reader{Inputs: t.Inputs, cwd: dir, moduleDir: dir}
			r.read(file)
			if name, ok := r.locate(file); ok && eval.Exact(file) && t.session.Tree.Exists(name) {
				settings := t.session.Settings(name)
				t.Fault(path.Clean(name), settings.Fault)
				add(settings)
			}
		}
	}
	return extras
}
