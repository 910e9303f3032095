package main

import (
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func TestSuggestions(t *testing.T) {
	var cli struct {
		Report struct {
			Format string   `short:"f" enum:"text,json" default:"text"`
			Base   string   ``
			Force  bool     ``
			Secret bool     `hidden:""`
			Files  []string `arg:"" optional:""`
		} `cmd:""`
		Run struct{} `cmd:""`
	}
	model := kong.Must(&cli).Model.Node
	for line, want := range map[string]string{
		"": "report run", "re": "report", "report ": "", "report --": "--help --format --base --force",
		"report --format ": "text json", "report -f j": "json", "report --format=j": "--format=json",
		"report --format = j": "json", "report --format =": "text json", "report --base ": "",
		"report --force --b": "--base", "report --format json --b": "--base", "nonsense --x": "",
	} {
		if got := strings.Join(suggestions(model, strings.Split(line, " ")), " "); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}
