package demo

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/markdown"
	"github.com/terrace/terrace/internal/testkit/fakegithub"
)

// Story prints what people do, and what Terrace answers.
type Story struct {
	*World
	Out    io.Writer
	Colour bool
}

// Play goes from a new pull request to two green checks, and fails if Terrace does anything else.
func (s Story) Play(ctx context.Context) error {
	started := time.Now()
	if err := s.build(ctx); err != nil {
		return err
	}
	s.step("%s opens a pull request: one line in the network layer gives a subnet another range", Author)
	pull := s.Open()
	if err := s.Await(ctx, "the plans", func() bool {
		return pull.Conclusion(deploy.PlanCheck) != "" && pull.Conclusion(deploy.PlanCheck) != fakegithub.Running
	}); err != nil {
		return err
	}
	s.quote(summary(pull))
	s.checks(pull)
	if err := s.command(ctx, pull, "/apply prod", "refused"); err != nil {
		return err
	}
	s.step("%s approves", Reviewer)
	pull.Approve(Reviewer)
	for _, environment := range []string{"dev", "staging", "prod"} {
		if err := s.command(ctx, pull, "/apply "+environment, "Applied"); err != nil {
			return err
		}
	}
	if err := s.Await(ctx, "both checks to pass", func() bool { return green(pull) }); err != nil {
		return err
	}
	s.step("The pull request can merge")
	s.checks(pull)
	fmt.Fprintf(s.Out,
		"\nThat took %.0f s, with real Terraform. Next: \"terrace demo --serve\" to play it in a browser,\n"+
			"\"terrace layers\" in your own repository, or \"terrace setup\".\n", time.Since(started).Seconds())
	return nil
}

// Serve leaves the pull request to a visitor, until the context ends.
func (s Story) Serve(ctx context.Context, listener net.Listener) error {
	if err := s.build(ctx); err != nil {
		return err
	}
	stage := NewStage(s.World)
	s.GitHub.ShowPullsAt("http://" + listener.Addr().String())
	s.step("The pull request is yours at http://%s", listener.Addr())
	fmt.Fprintln(s.Out, "\nCtrl-C stops the demo and removes its files.")
	return stage.Serve(ctx, listener)
}

func (s Story) build(ctx context.Context) error {
	s.step("Creating the example: a network, its clusters and two services, each in dev, staging and prod")
	return s.Build(ctx)
}

func (s Story) command(ctx context.Context, pull *fakegithub.Pull, command, expected string) error {
	s.step("%s comments %s", Author, command)
	id, reply := pull.Say(Author, command), ""
	if err := s.Await(ctx, "the reply to "+command, func() bool {
		comments := pull.BotComments()
		last := comments[len(comments)-1]
		reply = last.Body
		return last.ID > id && !strings.Contains(reply, "⏳")
	}); err != nil {
		return err
	}
	if s.quote(reply); !strings.Contains(reply, expected) {
		return fmt.Errorf("%s did not go as it should", command)
	}
	return nil
}

func (s Story) step(format string, args ...any) {
	fmt.Fprintf(s.Out, "\n%s\n", s.paint("1", "▶ "+fmt.Sprintf(format, args...)))
}

func (s Story) quote(comment string) {
	fmt.Fprintln(s.Out)
	for line := range strings.SplitSeq(markdown.Terminal(comment, s.Colour), "\n") {
		fmt.Fprintln(s.Out, strings.TrimRight(s.paint("2", "  │ ")+line, " "))
	}
}

func (s Story) checks(pull *fakegithub.Pull) {
	fmt.Fprintln(s.Out)
	for _, name := range []string{deploy.PlanCheck, deploy.ApplyCheck} {
		check, _ := pull.Check(name)
		marks := map[string]string{"success": s.paint("32", "✓"), "failure": s.paint("31", "✗"), "": s.paint("33", "●")}
		fmt.Fprintf(s.Out, "  %s %-13s  %s\n", marks[check.Conclusion], name, check.Title)
	}
}

func (s Story) paint(style, text string) string {
	if !s.Colour {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func green(pull *fakegithub.Pull) bool {
	return pull.Conclusion(deploy.PlanCheck) == "success" && pull.Conclusion(deploy.ApplyCheck) == "success"
}

// summary is Terrace's first comment, which it keeps editing.
func summary(pull *fakegithub.Pull) string {
	if comments := pull.BotComments(); len(comments) > 0 {
		return comments[0].Body
	}
	return ""
}
