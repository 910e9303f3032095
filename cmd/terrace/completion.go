package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

func init() {
	register("completion", "Print a completion script for bash, zsh or fish.", &completionCmd{})
	commands = append(commands, kong.DynamicCommand("__complete", "", "", &completeCmd{}, `hidden:""`))
}

// Each script asks the installed binary, so it never goes stale, and offers file names when that has no suggestion.
var completionScripts = map[string]string{
	"bash": `_terrace() {
  local IFS=$'\n'
  COMPREPLY=($("${COMP_WORDS[0]}" __complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _terrace terrace
`,
	"zsh": `#compdef terrace
_terrace() {
  local -a found=(${(f)"$($words[1] __complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _terrace ]]; then _terrace; else compdef _terrace terrace; fi
`,
	"fish": `function __terrace_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    $words[1] __complete -- $words[2..] "$current" 2>/dev/null | string match -r '.+'
    or __fish_complete_path "$current"
end
complete -c terrace -f -a '(__terrace_complete)'
`,
}

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}."`
}

func (*completionCmd) Help() string {
	return `Add the line for your shell to its start-up file:

  eval "$(terrace completion bash)"   # ~/.bashrc
  eval "$(terrace completion zsh)"    # ~/.zshrc, after compinit
  terrace completion fish | source    # ~/.config/fish/config.fish`
}

func (c *completionCmd) Run(context.Context) error {
	_, err := fmt.Print(completionScripts[c.Shell])
	return err
}

type completeCmd struct {
	Words []string `arg:""`
}

func (c *completeCmd) Run(context.Context) error {
	for _, suggestion := range suggestions(newParser().Model.Node, c.Words) {
		if _, err := fmt.Println(suggestion); err != nil {
			return err
		}
	}
	return nil
}

// suggestions completes the last of the words that follow the program's name.
func suggestions(node *kong.Node, words []string) []string {
	typed, current := words[:len(words)-1], words[len(words)-1]
	var awaiting *kong.Flag // the flag whose value comes next
	for _, word := range typed {
		if word == "=" { // bash splits --flag=value into three words
			continue
		}
		isNamed := func(child *kong.Node) bool { return child.Name == word }
		if i := slices.IndexFunc(node.Children, isNamed); i >= 0 && awaiting == nil {
			node = node.Children[i]
		}
		awaiting = valueFlag(node, word)
	}

	var found []string
	name, _, joined := strings.Cut(current, "=")
	switch flag := valueFlag(node, name); {
	case awaiting != nil:
		found, current = awaiting.EnumSlice(), strings.TrimPrefix(current, "=")
	case joined && flag != nil && flag.Enum != "":
		for _, value := range flag.EnumSlice() {
			found = append(found, name+"="+value)
		}
	case strings.HasPrefix(current, "-"):
		for _, flag := range slices.Concat(node.AllFlags(true)...) {
			found = append(found, "--"+flag.Name)
		}
	default:
		found = nextWords(node)
	}
	return slices.DeleteFunc(found, func(word string) bool { return word == "" || !strings.HasPrefix(word, current) })
}

func valueFlag(node *kong.Node, word string) *kong.Flag {
	for _, flag := range slices.Concat(node.AllFlags(false)...) {
		if !flag.IsBool() && (word == "--"+flag.Name || word == "-"+string(flag.Short)) {
			return flag
		}
	}
	return nil
}

func nextWords(node *kong.Node) []string {
	var words []string
	for _, child := range node.Children {
		if !child.Hidden {
			words = append(words, child.Name)
		}
	}
	for _, argument := range node.Positional {
		words = append(words, argument.EnumSlice()...)
	}
	return words
}
