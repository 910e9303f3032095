package view

import (
	"net/url"
	"strings"

	"github.com/terrace/terrace/summarizer"
)

// The first alarms are at the top of a page, and more are in a fold. The summary and the diffs have the rest.
const openAlarms, maxAlarms = 6, 100

// Alarm is a failure or a risk in the comment's words, and where to see it.
type Alarm struct{ Markdown, Href string }

// Alarms are the first failures and risks, and how many more there are.
type Alarms struct {
	Open, Folded []Alarm
	More         int
}

func (r *Report) linkAlarms(all []summarizer.Alarm) Alarms {
	var linked []Alarm
	for _, alarm := range all[:min(len(all), maxAlarms)] {
		href := r.byID[alarm.Unit].Href
		if alarm.Resource != "" && !strings.HasPrefix(href, "#") { // a file has no server to search it
			href += "&q=" + url.QueryEscape(alarm.Resource)
		}
		linked = append(linked, Alarm{alarm.Markdown, href})
	}
	open := min(len(linked), openAlarms)
	return Alarms{linked[:open], linked[open:], len(all) - len(linked)}
}

// Hidden is how many alarms are not in the open.
func (a Alarms) Hidden() int { return len(a.Folded) + a.More }

// Alarms lists what a reviewer must see before anything else.
func (r *Report) Alarms() Alarms { return r.linkAlarms(r.Report.Alarms()) }

// Risks are the unit's own dangers.
func (u *Unit) Risks() Alarms {
	all := make([]summarizer.Alarm, len(u.Dangers))
	for i, danger := range u.Dangers {
		all[i] = danger.Alarm
	}
	return u.report.linkAlarms(all)
}
