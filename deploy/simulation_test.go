package deploy_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/summarizer"
)

// The simulated repository: app reads an output of net in the same environment.
var (
	layers  = []string{"net", "app", "dns"}
	unitIDs = []string{"app@dev", "app@prod", "dns@dev", "dns@prod", "net@dev", "net@prod"}

	author    = member(1, "author", true)
	reviewers = []deploy.Member{member(2, "first", true), member(3, "second", true)}
	reader    = member(4, "reader", false)
)

func member(id int64, login string, writer bool) deploy.Member {
	return deploy.Member{Person: deploy.Person{ID: id, Login: login}, Writer: writer}
}

func environmentOf(unit string) string { return unit[strings.Index(unit, "@")+1:] }

func upstreamOf(unit string) string {
	if strings.HasPrefix(unit, "app@") {
		return "net@" + environmentOf(unit)
	}
	return ""
}

// value is what a state holds: the version of its code, and of its upstream's.
type value struct{ code, upstream int }

type change struct{ before, after value }

type verdict struct {
	state    string
	approved []map[string]change // what the comment showed at each approval that stands
}

// pull is the truth about a pull request, beside Terrace's record of it.
type pull struct {
	number       int
	open, merged bool
	head         string
	code         map[string]int
	pusher       map[string]string
	touched      map[string]bool
	reviews      []deploy.Review
	verdicts     map[string]verdict
	shown        map[string]change
	said, mail   []deploy.Command

	record *deploy.Pull
	survey *deploy.Survey
}

type simulation struct {
	t       *testing.T
	seed    uint64
	rand    *rand.Rand
	reached map[string]int
	now     time.Time
	counter int

	main     map[string]int
	live     map[string]value
	applying map[string]bool
	pulls    []*pull
	ledger   *deploy.Ledger
	results  map[string]*deploy.Result
	spent    map[string]bool
}

func newSimulation(t *testing.T, seed uint64, reached map[string]int) *simulation {
	return &simulation{
		t: t, seed: seed, rand: rand.New(rand.NewPCG(seed, 0)), reached: reached, now: time.Unix(1e9, 0),
		main: map[string]int{}, live: map[string]value{}, applying: map[string]bool{},
		ledger: deploy.NewLedger(), results: map[string]*deploy.Result{}, spent: map[string]bool{},
	}
}

func (s *simulation) fail(format string, args ...any) {
	s.t.Fatalf("seed %d: %s", s.seed, fmt.Sprintf(format, args...))
}

func (s *simulation) next() int {
	s.counter++
	return s.counter
}

// tick often leaves two events in the same second.
func (s *simulation) tick() time.Time {
	if !s.chance(10) {
		s.now = s.now.Add(time.Second)
	}
	return s.now
}

func (s *simulation) codeOf(p *pull, unit string) int { return cmp.Or(p.code[unit], s.main[unit]) }

func (s *simulation) desired(p *pull, unit string) value {
	return value{s.codeOf(p, unit), s.live[upstreamOf(unit)].code}
}

func (s *simulation) surveyOf(p *pull) *deploy.Survey {
	if !p.open {
		return nil
	}
	survey := &deploy.Survey{Source: deploy.Source{Base: fmt.Sprint(s.main), Head: p.head}, Environments: []string{"dev", "prod"}}
	for _, id := range unitIDs {
		candidate := &deploy.Candidate{
			Spec:  planner.Unit{ID: id, Layer: id[:3], Environment: environmentOf(id)},
			State: deploy.State(id), Fingerprint: fmt.Sprint(s.codeOf(p, id)), Changed: s.codeOf(p, id) != s.main[id],
		}
		if candidate.Changed {
			candidate.Because, candidate.Edit = []string{id + ".tf"}, candidate.Fingerprint
		}
		if upstream := upstreamOf(id); upstream != "" {
			candidate.Upstreams = []deploy.Edge{{State: deploy.State(upstream), Outputs: []string{"code"}}}
		}
		survey.Candidates = append(survey.Candidates, candidate)
	}
	return survey
}

// look is one pass of the server, with or without asking GitHub. It returns the case, for a grant.
func (s *simulation) look(p *pull, ask bool) *deploy.Case {
	if s.chance(2) {
		s.reload(p)
	}
	if ask = ask || len(p.record.Heads) == 0; ask {
		p.record.Observe(deploy.Facts{
			Open: p.open, Merged: p.merged, Author: author.Person, Trusted: true, Head: p.head, Base: "main", DefaultBranch: "main",
			Reviews: slices.Clone(p.reviews),
		})
		p.survey = s.surveyOf(p)
	}
	c := &deploy.Case{Pull: p.record, Ledger: s.ledger, Survey: p.survey, Now: s.tick()}
	c.Advance()
	for _, command := range p.mail {
		c.Command(command)
		c.Advance()
	}
	if p.mail = nil; ask {
		s.checkGreen(p)
	}
	if !s.chance(10) {
		s.publish(p)
	}
	return c
}

// reload stores the records and reads them again, as between two servers.
func (s *simulation) reload(p *pull) {
	record, ledger := deploy.NewPull(0, ""), deploy.NewLedger()
	data, _ := json.Marshal([]any{p.record, s.ledger})
	if err := json.Unmarshal(data, &[]any{record, ledger}); err != nil {
		s.fail("%v", err)
	}
	for _, plan := range record.Plans() {
		plan.Result = s.results[plan.Job]
	}
	p.record, s.ledger = record, ledger
}

func (s *simulation) publish(p *pull) {
	p.shown = map[string]change{}
	for _, unit := range p.record.Input().Units {
		if unit.Plan != nil {
			p.shown[unit.ID] = changes[unit.Plan]
		}
	}
	p.record.MarkShown(s.tick())
	p.record.Replies = slices.DeleteFunc(p.record.Replies, func(reply *deploy.Reply) bool {
		if strings.Contains(reply.Text, "refused") {
			s.reached["refusal"]++
		}
		return reply.Final
	})
}

// work lets workers get on with some of a pull request's jobs.
func (s *simulation) work(p *pull) {
	c := s.look(p, s.chance(30))
	var ready []string
	for _, work := range p.record.Work() {
		unit := work.Unit.ID()
		switch {
		case s.chance(20):
		case work.Lost:
			c.Report(work, &deploy.Result{})
		case work.Kind == deploy.PlanJob:
			s.results[work.Job] = s.plan(work.Unit)
			c.Report(work, s.results[work.Job])
		case work.Kind == deploy.InspectJob:
			c.Report(work, &deploy.Result{Version: fmt.Sprint(s.live[unit])})
		case work.Granted == "":
			ready = append(ready, work.Job)
		default:
			s.finishApply(c, p, work)
		}
	}
	c = s.look(p, len(ready) > 0)
	for _, work := range p.record.Work() {
		if slices.Contains(ready, work.Job) && c.Grant(work.Job, "attempt") {
			if s.spent[work.Plan.Job] || c.Grant(work.Job, "another attempt") {
				s.fail("a plan of %s is applied twice", work.Unit.ID())
			}
			s.checkGrant(p, work.Unit.ID(), changes[work.Plan.Result.Summary])
			s.spent[work.Plan.Job], s.applying[work.Unit.ID()] = true, true
		}
	}
	c.Advance()
}

func (s *simulation) finishApply(c *deploy.Case, p *pull, work deploy.Work) {
	unit, plan := work.Unit.ID(), changes[work.Plan.Result.Summary]
	if s.live[unit] != plan.before {
		s.fail("%s is applied over %v, but was planned on %v", unit, s.live[unit], plan.before)
	}
	s.applying[unit] = false
	outcome := s.rand.IntN(100)
	if outcome >= 10 || s.chance(50) {
		s.live[unit], p.touched[unit] = plan.after, true
	}
	switch {
	case outcome < 5:
		s.reached["interruption"]++
		c.Interrupt(work)
	case outcome < 10:
		s.reached["failure"]++
		c.Report(work, &deploy.Result{Error: "the cloud said no"})
	default:
		c.Report(work, &deploy.Result{Version: fmt.Sprint(plan.after)})
	}
}

// Real summaries, made once for each change.
var (
	summaries = map[change]*summarizer.Plan{}
	changes   = map[*summarizer.Plan]change{}
)

func (s *simulation) plan(unit *deploy.Unit) *deploy.Result {
	if s.chance(2) {
		return &deploy.Result{Error: "timeout"}
	}
	plan := change{before: s.live[unit.ID()], after: value{upstream: s.live[upstreamOf(unit.ID())].code}}
	_, _ = fmt.Sscan(unit.Fingerprint, &plan.after.code)
	if summaries[plan] == nil {
		summaries[plan] = summarize(s.t, plan)
		changes[summaries[plan]] = plan
	}
	return &deploy.Result{Summary: summaries[plan], Bundle: "saved"}
}

func summarize(t testing.TB, plan change) *summarizer.Plan {
	describe := func(before, after any) string {
		action := map[bool]string{true: "no-op", false: "update"}[before == after]
		return fmt.Sprintf(`{"actions": [%q], "before": {"v": "%v"}, "after": {"v": "%v"}, "before_sensitive": {}, "after_sensitive": {}}`, action, before, after)
	}
	summary, err := summarizer.Read(fmt.Appendf(nil, `{"format_version": "1.2", "output_changes": {"code": %s}, "resource_changes": [
		{"address": "thing.it", "mode": "managed", "type": "thing", "name": "it", "change": %s}]}`,
		describe(plan.before.code, plan.after.code), describe(plan.before, plan.after)), []byte("key"))
	if err != nil {
		t.Fatal(err)
	}
	return summary
}
