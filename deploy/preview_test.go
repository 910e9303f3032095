package deploy_test

import (
	"fmt"
	"testing"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/summarizer"
)

// playPreviews lets readers be previewed. In dev, dns reads app, which makes a chain of three.
func playPreviews(t *testing.T, stories map[string]story) {
	for name, s := range stories {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, s.yaml)
			w.previews, w.upstreams["dns@dev"], w.live["dns@dev"] = true, "app@dev", value{1, 1}
			s.play(w)
		})
	}
}

func (p *pull) previewOf(id string, want deploy.PreviewPhase) *pull {
	p.t.Helper()
	same(p.world, "the preview of "+id, p.unit(id).PreviewPhase, want)
	return p
}

func TestPreviewsCarryApproval(t *testing.T) {
	playPreviews(t, map[string]story{
		"one approval and one command take a chain": {"", func(w *world) {
			p := w.open("net@dev", "app@dev").previewOf("app@dev", deploy.PreviewMade).previewOf("dns@dev", deploy.PreviewMade)
			same(w, "what is shown", p.shown["dns@dev"].Status, summarizer.Previewed)
			p.approve(ben).say(ana, "/apply dev").applies("net@dev", "app@dev", "dns@dev").green()
		}},
		"a reader whose outputs stay ends the chain": {"", func(w *world) { w.open("net@dev").is("dns@dev", "") }},
		"an approval from before the preview does not cover it": {"", func(w *world) {
			p := w.newPull().push(ana, "net@dev").finishThose(func(work deploy.Work) bool { return work.Kind == deploy.PlanJob })
			p.checks(deploy.CheckPlanning, deploy.CheckNeedsApply).approve(ben)
			p.say(ana, "/apply dev").refused(deploy.StillPlanning)
			p.finish().say(ana, "/apply dev").refused(deploy.TooFewApprovals)
		}},
		"more than was shown stops the reader and what follows": {"", func(w *world) {
			p := w.open("net@dev", "app@dev").approve(ben)
			w.live["app@dev"] = value{1, 77}
			p.say(ana, "/apply dev").ends(map[string]string{
				"net@dev": "applied", "app@dev": string(deploy.NotOnShow), "dns@dev": string(deploy.UpstreamStuck),
			})
			same(w, "what is new", len(p.shown["app@dev"].Beyond.Changes), 1)
			p.approve(ben).say(ana, "/apply dev").applies("app@dev", "dns@dev")
		}},
		"and so do other modules": {"", func(w *world) {
			p := w.open("net@prod").approve(ben)
			w.planResult = func(_ string, result *deploy.Result) { result.Resolved = "newer" }
			p.say(ana, "/apply prod").ends(map[string]string{"net@prod": "applied", "app@prod": string(deploy.NotOnShow)})
		}},
		"and a policy that only the real plan fails": {"", func(w *world) {
			p := w.open("net@prod").approve(ben)
			w.planResult = violating(&[]string{"no"})
			p.say(ana, "/apply prod").ends(map[string]string{"net@prod": "applied", "app@prod": string(deploy.PolicyFails)})
		}},
		"the approval outlasts applying the chain piece by piece": {"", func(w *world) {
			p := w.open("net@dev", "app@dev").approve(ben).say(ana, "/apply dev net").applies("net@dev")
			p.say(ana, "/apply dev app").applies("app@dev").say(ana, "/apply dev").applies("dns@dev")
		}},
		"a reader's failed apply is finished on the same approval": {"", func(w *world) {
			p := w.open("net@prod").approve(ben).say(ana, "/apply prod").begin("net@prod")
			p.finishThose(func(work deploy.Work) bool { return work.Kind.Plans() || work.Unit.ID() == "net@prod" })
			p.fail("app@prod").finish().say(ana, "/apply prod").applies("app@prod")
		}},
	})
}

func TestPreviewsAreKeptCurrent(t *testing.T) {
	playPreviews(t, map[string]story{
		"a push that leaves the outputs alone reuses the preview": {"", func(w *world) {
			w.planResult = func(id string, result *deploy.Result) {
				if id == "net@dev" {
					result.Promise = deploy.Promise{"code": "the same"}
				}
			}
			p := w.open("net@dev")
			job := p.unit("app@dev").Preview.Job
			same(w, "the job", p.push(ana, "net@dev").finish().unit("app@dev").Preview.Job, job)
		}},
		"other outputs make another": {"", func(w *world) {
			p := w.open("net@dev").approve(ben).push(ana, "net@dev").finish()
			same(w, "its upstream's code", changeOf(p.shown["app@dev"].Plan).after.upstream, p.code["net@dev"])
		}},
		"and so do other policies": {"", func(w *world) {
			w.planResult = violating(&[]string{"no"})
			p := w.open("net@dev")
			w.planResult, w.policies = nil, "milder"
			same(w, "the violations", len(p.reconcile(nil).finish().shown["app@dev"].Violations), 0)
		}},
		"it goes once the outputs no longer change": {"", func(w *world) {
			p := w.open("net@dev", "app@dev")
			delete(p.code, "net@dev")
			p.push(ana).finish().is("app@dev", deploy.Planned).previewOf("app@dev", deploy.NoPreview)
			same(w, "what is shown", changeOf(p.shown["app@dev"].Plan).after.upstream, 1)
		}},
		"/plan makes another, and /cancel calls that off": {"", func(w *world) {
			p := w.open("net@dev").say(ana, "/plan app@dev").previewOf("app@dev", deploy.PreviewOwed)
			same(w, "the tally", p.say(ana, "/cancel").reply().Cancelled.Plans, 1)
			same(w, "the jobs", len(p.record.Work()), 0)
			p.say(ana, "/plan").finish().previewOf("app@dev", deploy.PreviewMade)
		}},
		"a preview that fails turns the check red, until its cause is gone": {"", func(w *world) {
			w.failPlans("app@dev")
			p := w.open("net@dev").is("app@dev", deploy.Failed).checks(deploy.CheckPlansFailed, deploy.CheckNeedsApply)
			same(w, "the error", p.shown["app@dev"].Error, "invalid")
			w.planResult = nil
			p.push(ana, "net@dev").finish().previewOf("app@dev", deploy.PreviewMade)
		}},
		"outputs never go to an earlier environment": {"", func(w *world) {
			w.upstreams["app@dev"] = "net@prod"
			w.failPlans("app@dev")
			w.open("net@prod", "app@dev").previewOf("app@dev", deploy.PreviewImpossible)
		}},
	})
}

// alsoReads gives dns@dev a second upstream.
func (w *world) alsoReads(edge deploy.Edge) {
	w.adjust = func(c *deploy.Candidate) {
		if c.ID() == "dns@dev" {
			c.Upstreams = append(c.Upstreams, edge)
		}
	}
}

// failsUntilPreviewed fails the first plan of dns@dev, as one fails that reads a new output.
func (w *world) failsUntilPreviewed(ids ...string) *pull {
	w.failPlans("dns@dev")
	p := w.newPull().push(ana, ids...)
	p.finishThose(func(work deploy.Work) bool { return work.Kind == deploy.PlanJob && work.Unit.ID() == "dns@dev" })
	w.planResult = nil
	return p
}

func TestWhatAPreviewAssumes(t *testing.T) {
	assumed := func(p *pull) string { return fmt.Sprint(p.unit("dns@dev").Preview.Assumes.Upstreams) }
	playPreviews(t, map[string]story{
		"not an upstream whose outputs stay": {"", func(w *world) {
			w.upstreams["dns@dev"] = "net@dev"
			w.alsoReads(deploy.Edge{State: "app@dev", Outputs: []string{"code"}})
			p := w.failsUntilPreviewed("net@dev", "dns@dev").finish().previewOf("dns@dev", deploy.PreviewMade)
			same(w, "what it assumes", assumed(p), "[net@dev]")
		}},
		"nor one that is only to go first": {"", func(w *world) {
			w.upstreams["dns@dev"] = "net@dev"
			w.alsoReads(deploy.Edge{State: "app@dev", Declared: true})
			p := w.failsUntilPreviewed("net@dev", "app@dev", "dns@dev").finish().previewOf("dns@dev", deploy.PreviewMade)
			same(w, "what it assumes", assumed(p), "[net@dev]")
		}},
		"but one that could not be previewed": {"", func(w *world) {
			w.alsoReads(deploy.Edge{State: "net@dev", Outputs: []string{"code"}})
			w.planResult = func(id string, result *deploy.Result) {
				if id == "app@dev" {
					*result = deploy.Result{Validated: true, Obstacle: "its for_each is not known"}
				}
			}
			w.open("net@dev").previewOf("dns@dev", deploy.PreviewImpossible)
		}},
		"a plan that no preview can mend stays failed": {"", func(w *world) {
			w.failsUntilPreviewed("net@dev", "dns@dev").finish().is("dns@dev", deploy.Failed).
				checks(deploy.CheckPlansFailed, deploy.CheckNeedsApply)
		}},
		"a reader of an output that a new layer lacks fails": {"", func(w *world) {
			w.planResult = func(id string, result *deploy.Result) {
				summary := *result.Summary
				summary.NewState, summary.Outputs = true, nil
				result.Summary, result.Promise = &summary, deploy.Promise{"other": "new"}
				if id == "app@prod" {
					*result = deploy.Result{Error: "no such output"}
				}
			}
			w.open("net@prod", "app@prod").is("app@prod", deploy.Failed)
		}},
		"its approval passes to an earlier plan, if the outputs stay after all": {"", func(w *world) {
			w.planResult = func(id string, result *deploy.Result) {
				switch isPreview := result.Bundle == ""; {
				case isPreview && id == "app@dev": // it cannot tell that its output stays
					result.Promise = deploy.Promise{"code": "unknown"}
				case isPreview:
					summary := *result.Summary
					summary.Digest = "with unknown values"
					result.Summary = &summary
				}
			}
			p := w.newPull().push(ana, "net@dev", "dns@dev")
			p.finishThose(func(work deploy.Work) bool { return work.Kind == deploy.PlanJob }).finish()
			p.previewOf("dns@dev", deploy.PreviewMade).approve(ben).say(ana, "/apply dev").
				applies("net@dev", "app@dev", "dns@dev")
		}},
	})
}
