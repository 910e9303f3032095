package deploy_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/terrace/terrace/deploy"
)

var sequences = flag.Int("model.sequences", 2000, "random sequences of events to run")

// TestModel plays random sequences over several pull requests. The simulation keeps its own account of what was
// shown, approved and applied, and holds the gate to it at every grant and every green check.
func TestModel(t *testing.T) {
	reached := map[string]int{}
	for seed := range uint64(*sequences) {
		s := newSimulation(t, seed, reached)
		for range 120 {
			s.step()
		}
	}
	t.Log(reached)
	for _, what := range []string{"grant in dev", "grant in prod", "grant of a reader", "green after applying", "merge", "interruption", "failure", "refusal", "lost push"} {
		if reached[what] < *sequences/20 {
			t.Errorf("only %d times a %s: the sequences do not test much", reached[what], what)
		}
	}
}

func (s *simulation) step() {
	open := slices.DeleteFunc(slices.Clone(s.pulls), func(p *pull) bool { return !p.open })
	if len(open) == 0 || len(open) < 3 && s.chance(3) {
		s.openPull()
		return
	}
	p := pick(s.rand, open)
	if s.chance(8) {
		p = pick(s.rand, s.pulls)
	}
	switch n := s.rand.IntN(100); {
	case n < 4 && p.open:
		s.push(p, pick(s.rand, []deploy.Member{author, author, reviewers[0]}))
	case n < 20:
		s.review(p, pick(s.rand, reviewers), deploy.Approved)
	case n < 23:
		s.review(p, pick(s.rand, append(reviewers, author, reader)), pick(s.rand, []string{deploy.Approved, deploy.ChangesRequested, deploy.Dismissed}))
	case n < 45:
		s.say(p, pick(s.rand, []deploy.Member{author, author, author, reader}), "apply", pick(s.rand, [][]string{{"dev"}, {"dev"}, {"prod"}, {"prod"}, {"dev", "app"}})...)
	case n < 50:
		s.say(p, author, pick(s.rand, []string{"plan", "plan", "unlock", "unlock", "cancel"}))
	case n < 51:
		s.main[pick(s.rand, unitIDs)] = s.next()
	case n < 52:
		p.open = !p.open && !p.merged
		s.look(p, true)
	case n < 57 && p.open && p.record.Apply.Conclusion == deploy.Success:
		s.merge(p)
	case n < 60 && len(p.said) > 0:
		p.mail = append(p.mail, pick(s.rand, p.said))
		s.look(p, true)
	default:
		s.work(p)
	}
}

// checkGrant holds the first two invariants.
func (s *simulation) checkGrant(p *pull, unit string, plan change) {
	s.reached["grant in "+environmentOf(unit)]++
	if upstreamOf(unit) != "" && p.code[unit] == 0 {
		s.reached["grant of a reader"]++
	}
	if want := s.desired(p, unit); !p.open || plan.after != want || s.applying[unit] {
		s.fail("#%d applies %v to %s, but its code wants %v (open %t, busy %t)", p.number, plan, unit, want, p.open, s.applying[unit])
	}
	approved := false
	for _, reviewer := range reviewers {
		verdict := p.verdicts[reviewer.Login]
		if verdict.state == deploy.ChangesRequested {
			s.fail("#%d applies %s over a request for changes", p.number, unit)
		}
		saw := func(shown map[string]change) bool { return shown[unit] == plan }
		approved = approved || p.pusher[unit] != reviewer.Login && slices.ContainsFunc(verdict.approved, saw)
	}
	if !approved {
		s.fail("#%d applies %v to %s, which nobody approved", p.number, plan, unit)
	}
	for _, earlier := range s.owed(p) {
		if environmentOf(unit) == "prod" && environmentOf(earlier) == "dev" || earlier == upstreamOf(unit) {
			s.fail("#%d applies %s before %s", p.number, unit, earlier)
		}
	}
}

// checkGreen holds the third.
func (s *simulation) checkGreen(p *pull) {
	if !p.open || p.record.Apply.Conclusion != deploy.Success {
		return
	}
	if owed := s.owed(p); len(owed) > 0 {
		s.fail("#%d is green with %v left", p.number, owed)
	}
	if len(p.touched) > 0 {
		s.reached["green after applying"]++
	}
}

// owed returns the units that the pull request changes, has applied, or has given new inputs, and that are not live
// as its code has them.
func (s *simulation) owed(p *pull) []string {
	return slices.DeleteFunc(slices.Clone(unitIDs), func(unit string) bool {
		concerned := s.codeOf(p, unit) != s.main[unit] || p.touched[unit] || p.touched[upstreamOf(unit)]
		return !concerned || s.live[unit] == s.desired(p, unit)
	})
}

func (s *simulation) openPull() {
	p := &pull{
		number: len(s.pulls) + 1, open: true, code: map[string]int{}, pusher: map[string]string{}, touched: map[string]bool{},
		verdicts: map[string]verdict{},
	}
	p.record = deploy.NewPull(p.number, fmt.Sprint("nonce", p.number))
	s.pulls = append(s.pulls, p)
	s.push(p, author)
}

func (s *simulation) push(p *pull, by deploy.Member) {
	before, version, layer := p.head, s.next(), pick(s.rand, layers)
	p.head = fmt.Sprint("head", version)
	switch kind := s.rand.IntN(6); {
	case before != "" && kind == 0: // only docs
	case before != "" && kind == 1:
		clear(p.code)
		clear(p.pusher)
	default:
		for _, environment := range pick(s.rand, [][]string{{"dev", "prod"}, {"dev", "prod"}, {"dev"}, {"prod"}}) {
			p.code[layer+"@"+environment], p.pusher[layer+"@"+environment] = version, by.Login
		}
	}
	if s.chance(10) {
		s.reached["lost push"]++
		return
	}
	p.record.SawPush(deploy.Push{From: before, To: p.head, By: by.Person})
	if !s.chance(15) {
		s.look(p, true)
	}
}

func (s *simulation) review(p *pull, by deploy.Member, state string) {
	p.reviews = append(p.reviews, deploy.Review{ID: int64(s.next()), By: by, State: state, Commit: p.head, At: s.tick()})
	var approved []map[string]change
	if state == deploy.Approved {
		approved = append(p.verdicts[by.Login].approved, maps.Clone(p.shown))
	}
	p.verdicts[by.Login] = verdict{state, approved}
	if s.chance(10) {
		p.reviews[0].Commit = p.head // GitHub re-points old reviews
	}
	if !s.chance(20) {
		s.look(p, true)
	}
}

func (s *simulation) say(p *pull, by deploy.Member, verb string, args ...string) {
	command := deploy.Command{ID: int64(s.next()), By: by, At: s.tick(), Seen: s.now, Verb: verb, Args: args}
	if p.said = append(p.said, command); !s.chance(10) {
		p.mail = append(p.mail, command)
		s.look(p, true)
	}
}

func (s *simulation) merge(p *pull) {
	if s.look(p, true); p.record.Apply.Conclusion == deploy.Success {
		maps.Copy(s.main, p.code)
		p.open, p.merged = false, true
		s.reached["merge"]++
		s.look(p, true)
	}
}

func (s *simulation) chance(percent int) bool { return s.rand.IntN(100) < percent }

func pick[T any](r *rand.Rand, items []T) T { return items[r.IntN(len(items))] }
