package summarizer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/summarizer/diff"
)

// An observation is the lines that one member of a group has for one attribute.
type observation struct {
	member *entry
	lines  []diff.Line
	olds   int // how many different old values its line stands for, if several
}

// attributes says what happens to each attribute of a group, and lists apart those that are only unknown.
func attributes(members []*entry) (all []Attribute, afterApply []string) {
	var byName buckets[string, observation]
	for _, m := range members {
		for i, line := range m.lines {
			name := line.Attribute()
			if seen := byName.get(name); len(seen) > 0 && seen[len(seen)-1].member == m {
				seen[len(seen)-1].lines = append(seen[len(seen)-1].lines, line)
			} else {
				byName.add(name, observation{member: m, lines: m.lines[i : i+1 : i+1]})
			}
		}
	}
	places := locator{members: members}
	for name, seen := range byName.all {
		matters := members[0].section == inOutputs || slices.ContainsFunc(seen, func(o observation) bool {
			return slices.ContainsFunc(o.lines, func(l diff.Line) bool { return !l.Unknown() || l.Forces })
		})
		if !matters {
			if where := places.describe(seen); where != "" {
				name += " (" + where + ")"
			}
			afterApply = append(afterApply, name)
			continue
		}
		attribute := Attribute{Name: name}
		for _, alike := range condense(seen) {
			variant := Variant{Lines: alike[0].lines, Count: len(alike), Olds: alike[0].olds, Where: places.describe(alike)}
			attribute.Variants = append(attribute.Variants, variant)
		}
		all = append(all, attribute)
	}
	return all, afterApply
}

// fewVariants is how many variants are shown as they are. With more, names are replaced by placeholders to merge them.
const fewVariants = 3

// condense sorts observations into as few variants as possible, the commonest first.
func condense(seen []observation) [][]observation {
	if len(seen) == 1 {
		return [][]observation{seen}
	}
	variants := byLines(seen)
	for _, withKey := range []bool{false, true} {
		if len(variants) > fewVariants {
			if general := byLines(generalise(seen, withKey)); 2*len(general) <= len(variants) {
				variants = general
			}
		}
	}
	if len(variants) >= fewVariants {
		variants = byNewValue(variants)
	}
	slices.SortStableFunc(variants, func(a, b []observation) int { return len(b) - len(a) })
	return variants
}

func byLines(seen []observation) [][]observation {
	if !slices.ContainsFunc(seen, func(o observation) bool { return !slices.Equal(o.lines, seen[0].lines) }) {
		return [][]observation{seen}
	}
	var variants buckets[string, observation]
	for _, o := range seen {
		var key strings.Builder
		for _, line := range o.lines {
			writeLine(&key, line)
		}
		variants.add(key.String(), o)
	}
	return variants.values
}

// byNewValue joins the variants that go from different values to the same one.
func byNewValue(variants [][]observation) [][]observation {
	type key struct {
		line  diff.Line
		alone int
	}
	var joined buckets[key, []observation]
	for i, variant := range variants {
		line := variant[0].lines[0]
		if len(variant[0].lines) > 1 || line.Before == "" || line.After == "" {
			joined.add(key{alone: i + 1}, variant)
			continue
		}
		line.Before = ""
		joined.add(key{line: line}, variant)
	}
	var all [][]observation
	for k, alike := range joined.all {
		variant := slices.Concat(alike...)
		if len(alike) > 1 {
			k.line.Before = fmt.Sprintf("(%d different values)", len(alike))
			variant[0].lines, variant[0].olds = []diff.Line{k.line}, len(alike)
		}
		all = append(all, variant)
	}
	return all
}

// generalise puts placeholders for each member's own names into its lines.
func generalise(seen []observation, withKey bool) []observation {
	general := make([]observation, len(seen))
	for i, o := range seen {
		key := ""
		if address := o.member.change.Address; withKey && strings.HasSuffix(address, "]") {
			key = strings.Trim(address[strings.LastIndex(address, "[")+1:], `"]`)
		}
		general[i] = observation{member: o.member, lines: slices.Clone(o.lines)}
		for j := range general[i].lines {
			line := &general[i].lines[j]
			for _, text := range []*string{&line.Path, &line.Before, &line.After} {
				if strings.Contains(*text, `"`) {
					*text = replaceWord(o.member.unit.anonymise(*text), key, "{key}")
				}
			}
		}
	}
	return general
}

// anonymise replaces the unit's names in text, so that texts which differ only by them are equal.
func (u *unit) anonymise(text string) string {
	text = replaceWord(text, u.Layer, "{layer}")
	return replaceWord(replaceWord(text, u.Label, "{environment}"), u.Environment, "{environment}")
}

// replaceWord replaces word wherever it is not part of a longer run of letters and digits.
func replaceWord(text, word, with string) string {
	if word == "" || !strings.Contains(text, word) {
		return text
	}
	joins := func(i int) bool {
		return i >= 0 && i < len(text) && (text[i]|0x20 >= 'a' && text[i]|0x20 <= 'z' || text[i] >= '0' && text[i] <= '9')
	}
	var out strings.Builder
	for i := 0; i < len(text); {
		if strings.HasPrefix(text[i:], word) && !joins(i-1) && !joins(i+len(word)) {
			out.WriteString(with)
			i += len(word)
		} else {
			out.WriteByte(text[i])
			i++
		}
	}
	return out.String()
}

// dimensions are the ways to say which members of a group are meant, plainest first.
var dimensions = [...]func(*entry) string{
	func(e *entry) string { return e.unit.Environment },
	func(e *entry) string { return e.unit.Layer },
	func(e *entry) string { return e.unit.ID },
	func(e *entry) string { return e.address },
	func(e *entry) string { return e.change.Address },
	func(e *entry) string { return e.change.Address + " of " + e.unit.ID },
}

// A locator describes which members of a group have a variant.
type locator struct {
	members []*entry
	totals  [len(dimensions)]map[string]int
}

func (l *locator) describe(variant []observation) string {
	if len(variant) == len(l.members) {
		return ""
	}
	for d, dimension := range dimensions {
		if l.totals[d] == nil {
			l.totals[d] = map[string]int{}
			for _, m := range l.members {
				l.totals[d][dimension(m)]++
			}
		}
		var names []string
		covered := 0
		for _, o := range variant {
			if name := dimension(o.member); !slices.Contains(names, name) {
				if names, covered = append(names, name), covered+l.totals[d][name]; len(names) > fewVariants {
					break
				}
			}
		}
		if covered == len(variant) && len(names) <= fewVariants && !slices.Contains(names, "") {
			return "in " + strings.Join(names, ", ")
		}
	}
	return fmt.Sprintf("in %s of %s", english.Number(len(variant)), english.Number(len(l.members)))
}
