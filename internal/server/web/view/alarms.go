package view

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/terrace/terrace/summarizer"
	"github.com/terrace/terrace/summarizer/diff"
)

// maxAlarms is how many alarms are shown at the top of a page. The summary and the diffs have the rest.
const maxAlarms = 6

// Alarm is a failure or a risk, with all the units that have it.
type Alarm struct {
	Unit       *Unit // the first of them
	Others     int
	Href, Text string
}

// Alarms are the first failures and risks, and how many more there are.
type Alarms struct {
	First []Alarm
	More  int
}

func firstAlarms(all []Alarm) Alarms {
	return Alarms{all[:min(len(all), maxAlarms)], max(len(all)-maxAlarms, 0)}
}

// Alarms lists what a reviewer must see before anything else.
func (r *Report) Alarms() Alarms {
	var all []Alarm
	known := map[string]int{}
	raise := func(alarm Alarm) {
		if i, ok := known[alarm.Text]; ok {
			all[i].Others++
			return
		}
		known[alarm.Text] = len(all)
		alarm.Href, alarm.Text = cmp.Or(alarm.Href, alarm.Unit.Href), diff.Clip(alarm.Text, 400)
		all = append(all, alarm)
	}
	for _, unit := range r.units {
		if unit.Tone == Failed {
			raise(Alarm{Unit: unit, Text: strings.TrimSpace(unit.State() + ". " + cmp.Or(gist(unit.Error), unit.Note))})
		} else if unit.Status == summarizer.Removed {
			raise(Alarm{Unit: unit, Text: "removed from the code, but still live."})
		}
	}
	for _, danger := range r.Dangers() {
		if unit := r.byID[danger.Unit]; unit.Tone != Done && unit.Tone != Quiet {
			raise(unit.alarm(danger))
		}
	}
	return firstAlarms(all)
}

// Risks are the unit's own dangers.
func (u *Unit) Risks() Alarms {
	all := make([]Alarm, len(u.Dangers))
	for i, danger := range u.Dangers {
		all[i] = u.alarm(danger)
	}
	return firstAlarms(all)
}

// alarm links to the resource in the unit's diff, where there is a server to search it.
func (u *Unit) alarm(danger summarizer.Danger) Alarm {
	alarm := Alarm{Unit: u, Text: danger.Reason}
	if !strings.HasPrefix(u.Href, "#") {
		alarm.Href = u.Href + "&q=" + url.QueryEscape(danger.Address)
	}
	return alarm
}

// gist is the line of an error that says most.
func gist(text string) string {
	if _, after, found := strings.Cut(text, "Error: "); found {
		text = after
	}
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}
