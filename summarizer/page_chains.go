package summarizer

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/english"
)

// previewMark follows a change that only a preview has shown so far.
const previewMark = " (preview)"

// chainList tells each cause first, and then what follows from it, layer by layer.
func (p *page) chainList() {
	room := 2 * p.risks
	if text := p.chain(p.report.Chains, nil, &room); text != "" {
		p.add(p.bold("Across layers"), text)
		if len(p.report.Risks)+len(p.report.Outside) > 0 {
			p.add(p.bold("Risks")) // or their list would run on from this one
		}
	}
}

func (p *page) chain(links []Link, cause *Link, room *int) string {
	var items []string
	for i, link := range links {
		if *room <= 0 || i >= max(p.risks/2, 1) {
			p.cut["effect"] += len(links) - i
			break
		}
		*room--
		item := p.linkLine(link, cause)
		if effects := p.chain(link.So, &link, room); effects != "" {
			item += "\n  " + strings.ReplaceAll(effects, "\n", "\n  ")
		}
		items = append(items, item)
	}
	if len(items) == 0 {
		return ""
	}
	return p.list(items)
}

func (p *page) linkLine(link Link, cause *Link) string {
	line := enumerate(link.Addresses, fewNames, p.code) + choose(len(link.Addresses) > 1, " are ", " is ") +
		participle(link.Action) + " in "
	if cause != nil && slices.Equal(cause.Scope.Environments, link.Scope.Environments) {
		line += layerNames(p, link.Scope.Layers, fewNames)
	} else {
		line += where(p, link.Scope, fewNames)
	}
	if cause != nil {
		line = p.bold("so") + " " + line
	}
	return line + choose(link.Previewed, previewMark, "")
}

// previewed says for the headline in how many layers the changes are previews.
func (r *Report) previewed() string {
	var layers []string
	for _, u := range r.Units {
		if u.Status == Previewed && u.HasChanges {
			layers = append(layers, u.Layer)
		}
	}
	if len(layers) == 0 {
		return ""
	}
	return " (" + english.Number(len(sortedSet(layers))) + " previewed)"
}
