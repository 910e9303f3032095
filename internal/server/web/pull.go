package web

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/terrace/terrace/internal/server/web/view"
	"github.com/terrace/terrace/planner"
)

func (s *site) inPull(next func(*visit, *pull) error) handler {
	return s.inRepository(func(v *visit) error {
		number, err := strconv.Atoi(v.r.PathValue("number"))
		if err != nil {
			return errNotFound
		}
		address := s.public.JoinPath("r", v.repo.Owner, v.repo.Name, "pull", strconv.Itoa(number))
		p, err := s.library.pull(v.r.Context(), v.repo.ID, number, address)
		if err != nil {
			return err
		}
		v.frame.Title = fmt.Sprintf("%s · %s#%d", p.Facts.Title, v.repo, number)
		v.frame.Crumbs = append(v.frame.Crumbs, view.Link{Label: fmt.Sprint("#", number), Href: p.href})
		v.back = view.Link{Label: fmt.Sprint("Go to #", number), Href: p.href}
		if p.Busy() {
			v.frame.Refresh = whileBusy
		} else if p.Facts.Open() {
			v.frame.Refresh = whileIdle
		}
		return next(v, p)
	})
}

// showTab serves one of a pull request's pages under its heading and tabs.
func showTab[T any](v *visit, p *pull, page view.Page[view.OfPull[T]], current string, tab T, doubts ...string) error {
	tabs := []view.Link{
		{Label: "Overview", Href: p.href}, {Label: "Summary", Href: p.href + "/summary"},
		{Label: "Plans", Href: p.href + "/diffs"}, {Label: "Graph", Href: p.href + "/graph"},
	}
	for i := range tabs {
		tabs[i].Current = tabs[i].Label == current
	}
	doubts = slices.Concat(p.doubts, doubts)
	content := view.OfPull[T]{Pull: p.Pull.Pull, Summary: p.Summary, Tabs: tabs, Doubts: doubts, Tab: tab}
	return page.Serve(v.w, http.StatusOK, v.frame, content)
}

func (s *site) overview(v *visit, p *pull) error {
	overview := view.Overview{Report: p.report, Gates: p.report.Gates(&p.Config.Gates), Grid: p.report.Grid(v.query)}
	return showTab(v, p, view.OverviewPage, "Overview", overview)
}

func (s *site) summary(v *visit, p *pull) error {
	return showTab(v, p, view.SummaryPage, "Summary", p.report)
}

func (s *site) diffs(v *visit, p *pull) error {
	return showTab(v, p, view.DiffsPage, "Plans", p.report.Diffs(v.query))
}

// knownUnits returns the repository's units with those of the pull request, and whether the former could be read.
func (s *site) knownUnits(v *visit, p *pull) (units []planner.Unit, complete bool) {
	if p.authentic && p.Obstacle == "" { // an unsigned record could name any address to send a git token to
		var err error
		if units, err = s.library.layout(v.r.Context(), v.repo, p); err != nil {
			s.Log.Warn("reading the layers for a page failed", "repo", v.repo.String(), "pull", p.Number, "error", err)
		}
	}
	complete, units = len(units) > 0 || len(p.Units) == 0, slices.Clip(units)
	for _, unit := range p.Units {
		units = append(units, unit.Spec)
	}
	return units, complete
}

func (s *site) graph(v *visit, p *pull) error {
	var doubts []string
	units, complete := s.knownUnits(v, p)
	if !complete {
		const doubt = "**The repository's layers cannot be read now**, so those downstream of the planned ones are missing."
		doubts, v.frame.Refresh = []string{doubt}, 0
	}
	return showTab(v, p, view.GraphPage, "Graph", p.report.Graph(units, v.query), doubts...)
}
