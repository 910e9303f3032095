package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/server/web/view"
	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/summarizer"
	"github.com/terrace/terrace/summarizer/plan"
)

func init() { register("summarize", "Report on plans that were made elsewhere.", &summarizeCmd{}) }

type summarizeCmd struct {
	Format string   `help:"Output: text, markdown (the pull request comment), json, or html (one file that needs nothing else)." enum:"text,markdown,json,html" default:"text"`
	Full   bool     `help:"Print each plan's whole masked diff after the text report."`
	Dir    string   `short:"C" help:"Directory whose terrace.yaml gives the order of environments, risks and noise." default:"." type:"existingdir"`
	Plans  []string `arg:"" name:"plan" help:"Output of \"terraform show -json\", as [LAYER@ENV=]FILE. A FILE of - is standard input."`
}

func (*summarizeCmd) Help() string {
	return `Examples:

  terraform plan -out=tfplan && terraform show -json tfplan > plan.json
  terrace summarize plan.json
  terraform show -json tfplan | terrace summarize --full -
  terrace summarize --format markdown app@staging=staging.json app@prod=prod.json
  terrace summarize --format html plan.json > report.html

Exits with 1 if a plan cannot be read. A plan that ended in an error is reported like any other.`
}

func (c *summarizeCmd) Run(context.Context) error {
	if c.Full && c.Format != "text" {
		return usagef("--full goes with --format text")
	}
	cfg, err := config.Load(os.DirFS(c.Dir))
	if err != nil {
		return usageError{err}
	}
	in := summarizer.Input{Risks: cfg.Risks, Noise: cfg.Noise}
	var environments []string
	var unread []error
	files := map[string]string{}
	for _, argument := range c.Plans {
		unit, file := namePlan(argument)
		if other, ok := files[unit.ID]; ok {
			return usagef("%q is given twice, for %q and %q; give each plan its own LAYER@ENV", unit.ID, other, file)
		}
		files[unit.ID] = file
		if unit.Plan, err = readPlan(file); err != nil {
			unread = append(unread, err)
		}
		if in.Units = append(in.Units, unit); unit.Environment != "" {
			environments = append(environments, unit.Environment)
		}
	}
	if len(unread) > 0 {
		return errors.Join(unread...)
	}
	for _, name := range planner.Order(environments, cfg) {
		in.Environments = append(in.Environments, summarizer.Environment{Name: name})
	}
	return c.print(summarizer.Build(in))
}

// namePlan splits [LAYER@ENV=]FILE. A plan without a name takes its path as one.
func namePlan(argument string) (unit summarizer.Unit, file string) {
	id, file, named := strings.Cut(argument, "=")
	if _, err := os.Stat(argument); err == nil || !named || id == "" {
		id = strings.TrimSuffix(filepath.ToSlash(filepath.Clean(argument)), ".json")
		if argument == "-" {
			id = "plan"
		}
		return summarizer.Unit{ID: id, Layer: id}, argument
	}
	layer, environment, _ := strings.Cut(id, "@")
	return summarizer.Unit{ID: id, Layer: layer, Environment: environment}, file
}

func readPlan(name string) (*summarizer.Plan, error) {
	data, err := readPlanBytes(name)
	if err != nil {
		return nil, err
	}
	p, err := summarizer.Read(data, nil)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return p, nil
}

func readPlanBytes(name string) ([]byte, error) {
	if name == "-" {
		return io.ReadAll(io.LimitReader(os.Stdin, plan.MaxSize+1))
	}
	if info, err := os.Stat(name); err == nil && info.Size() > plan.MaxSize {
		return nil, fmt.Errorf("%s: %w", name, plan.ErrTooLarge)
	}
	return os.ReadFile(name)
}

func (c *summarizeCmd) print(report *summarizer.Report) error {
	var text string
	switch {
	case c.Format == "html":
		return view.File(os.Stdout, report)
	case c.Format == "json":
		data, err := report.JSON()
		if err != nil {
			return err
		}
		text = string(data)
	case c.Format == "markdown":
		text = report.Markdown(summarizer.MaxComment)
	case c.Full:
		text = report.FullText(useColour())
	default:
		text = report.Text(useColour())
	}
	_, err := os.Stdout.WriteString(text)
	return err
}
