package deploy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/markdown"
)

const (
	maxReasons    = 12
	maxErrorBytes = 2000
)

// Reply is the one answer to a command, edited as the work goes. The caller drops it once its final text is published.
type Reply struct {
	Command  int64 // negative if no comment asked
	Reaction string
	Text     string
	Final    bool `json:",omitempty"`
	Plans    int  `json:",omitempty"` // how many a /plan asked for
	// Deployment is set when a run has ended that changed something.
	Deployment *Deployment `json:",omitempty"`
}

// Deployment is the outcome of a run, for GitHub's list of deployments.
type Deployment struct {
	Environment, Commit string
	Succeeded           bool
}

func (c *Case) reply(cmd Command, reaction, text string) {
	c.Pull.Replies = append(c.Pull.Replies, &Reply{Command: cmd.ID, Reaction: reaction, Text: text, Final: true})
}

func (c *Case) refuse(cmd Command, reasons ...string) {
	words := []string{"/" + cmd.Verb}
	if cmd.Verb == "apply" && len(cmd.Args) > 0 {
		words = append(words, cmd.Args[0])
	}
	heading := "⛔ **" + cmp.Or(when(cmd.Verb != "", command(words...)), "The command") + " is refused.**"
	c.reply(cmd, "confused", heading+"\n\n"+bullets(reasons))
	if cmd.By.Writer {
		c.audit(Entry{Who: cmd.By.Login, Action: "refused " + cmd.Verb, Detail: strings.Join(cmd.Args, " ")})
	}
}

func (p *Pull) replyTo(command int64) *Reply {
	if i := slices.IndexFunc(p.Replies, func(r *Reply) bool { return r.Command == command }); i >= 0 {
		return p.Replies[i]
	}
	return nil
}

// updateReplies rewrites the answers to commands still at work, and retires the runs that have ended.
func (c *Case) updateReplies() {
	pull := c.Pull
	for _, run := range pull.Runs {
		reply := pull.replyTo(run.ID)
		reply.Text, reply.Final = describeRun(run), run.ended()
		if steps := run.byOutcome(); reply.Final && len(steps[Succeeded])+len(steps[Broke]) > 0 {
			reply.Deployment = &Deployment{run.Environment, pull.Facts.Head, len(steps[Broke]) == 0}
		}
	}
	pull.Runs = slices.DeleteFunc(pull.Runs, (*Run).ended)
	for _, reply := range pull.Replies {
		switch failed := withStatus(pull.Units, Failed); {
		case reply.Plans == 0 || reply.Final:
		case pull.planning():
			reply.Text = fmt.Sprintf("Planning %s…", plural(reply.Plans, "unit"))
		case len(failed) > 0:
			reply.Text, reply.Final = fmt.Sprintf("❌ The plan of %s failed. The summary has the cause.", unitList(failed)), true
		case !pull.mayRun():
			reply.Text, reply.Final = "Planning stopped. "+c.pullRules()[0].Text, true
		default:
			reply.Text, reply.Final = "✅ Planned. The summary is up to date.", true
		}
	}
}

func (r *Run) byOutcome() map[Outcome][]*Step {
	steps := map[Outcome][]*Step{}
	for _, step := range slices.SortedFunc(maps.Values(r.Steps), func(a, b *Step) int { return cmp.Compare(a.Unit, b.Unit) }) {
		steps[step.Outcome] = append(steps[step.Outcome], step)
	}
	return steps
}

func describeRun(run *Run) string {
	steps, environment := run.byOutcome(), code(run.Environment)+when(run.By == automatic, " automatically")
	done := len(steps[Succeeded]) + len(steps[NotNeeded])
	var heading string
	switch {
	case !run.ended():
		heading = fmt.Sprintf("⏳ **Applying %s**: %d of %s done.", environment, done, plural(len(run.Steps), "unit"))
	case len(steps[Broke]) > 0:
		heading = fmt.Sprintf("❌ **Applying %s failed.** Promotion is held.", environment)
	case len(steps[NotStarted]) > 0:
		heading = fmt.Sprintf("⏸️ **Applying %s stopped** after %d of %s.", environment, done, plural(len(run.Steps), "unit"))
	default:
		heading = fmt.Sprintf("✅ **Applied %s**: %s", environment, plural(len(steps[Succeeded]), "unit")) +
			when(len(steps[NotNeeded]) > 0, fmt.Sprintf(", and %d needed no change", len(steps[NotNeeded]))) + "."
	}
	lines := slices.Clone(run.Remarks[:min(len(run.Remarks), maxListed)])
	if len(steps[Broke])+len(steps[NotStarted]) > 0 {
		lines = slices.Concat(lines, describeSteps("Applied", steps[Succeeded]), describeSteps("Failed", steps[Broke]), describeSteps("Not started", steps[NotStarted]))
	}
	return strings.TrimSpace(heading + "\n\n" + bullets(lines))
}

// describeSteps gives a line to each cause.
func describeSteps(label string, steps []*Step) []string {
	var causes, lines []string
	units := map[string][]string{}
	for _, step := range steps {
		if units[step.Why] == nil {
			causes = append(causes, step.Why)
		}
		units[step.Why] = append(units[step.Why], step.Unit)
	}
	for i, cause := range causes {
		if i == maxListed {
			return append(lines, fmt.Sprintf("**%s** for %d other reasons: see the summary.", label, len(causes)-i))
		}
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("**%s:** %s. %s", label, codeList(units[cause]), cause)))
	}
	return lines
}

func describeFailure(result *Result) string {
	return when(len(result.Done) > 0, "It finished "+codeList(result.Done)+". ") +
		when(len(result.Failed) > 0, "It failed at "+codeList(result.Failed)+". ") +
		when(result.Rescued, "**Its state could not be saved**; Terrace keeps it for `terrace rescue`. ") +
		"\n\n" + fence(result.Error)
}

func fence(text string) string {
	if text = strings.TrimSpace(text); len(text) > maxErrorBytes {
		text = strings.ToValidUTF8(text[:maxErrorBytes], "") + "\n…"
	}
	return strings.TrimSpace(markdown.Fence(text))
}

func bullets(items []string) string {
	var list strings.Builder
	for i, item := range items {
		if i == maxReasons {
			fmt.Fprintf(&list, "- … and %d more.\n", len(items)-i)
			break
		}
		list.WriteString("- " + strings.ReplaceAll(item, "\n", "\n  ") + "\n")
	}
	return list.String()
}
