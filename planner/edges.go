package planner

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/glob"
	"github.com/terrace/terrace/planner/internal/backend"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/source"
	"github.com/terrace/terrace/planner/internal/tree"
)

// A linker finds the units whose states a unit reads.
type linker struct {
	drafts []*draft
	byKey  map[string][]*draft // units whose state's key is known
	open   []*draft            // units whose key has holes
	byDir  map[string][]*draft
	found  map[backend.Address][]*draft // many units read the same few states
	named  map[string][]*draft
}

func (d *discovery) link(drafts []*draft) {
	l := linker{
		drafts: drafts, byKey: map[string][]*draft{}, byDir: map[string][]*draft{}, found: map[backend.Address][]*draft{},
		named: map[string][]*draft{},
	}
	for _, u := range drafts {
		l.byDir[u.Dir] = append(l.byDir[u.Dir], u)
		if key := u.readAt().Key; eval.Exact(key) {
			l.byKey[key] = append(l.byKey[key], u)
		} else if isDistinctive(key) {
			l.open = append(l.open, u)
		}
	}
	for _, u := range drafts {
		reads := readSet{}
		for _, state := range u.code.States {
			writers := l.writers(state.Address, u)
			reads.add(writers, Read{Outputs: state.Outputs, All: state.All})
			u.noteSite(writers, ReadSite{Type: state.Block.Type, Name: state.Block.Name, Where: patternsOf(state.Arguments)})
		}
		for _, upstream := range u.settings.dependsOn {
			reads.add(l.declared(upstream, u), Read{Declared: true})
		}
		if t := d.terragrunt[u.Dir]; t != nil {
			for _, dependency := range t.Dependencies {
				upstreams := l.inDir(dependency.Dir, u)
				if !dependency.OnlyOrder {
					u.noteSite(upstreams, ReadSite{Type: source.Dependency, Name: dependency.Name, File: dependency.File})
				}
				reads.add(upstreams, Read{
					Dir:     dependency.Dir,
					Outputs: dependency.Outputs, All: dependency.All, Declared: dependency.OnlyOrder, Mocked: dependency.Mocked,
				})
			}
		}
		for _, dir := range d.generated[u.Dir].Upstreams() {
			reads.add(nearest(l.byDir[dir], u), Read{Declared: true})
		}
		delete(reads, u.ID)
		u.DependsOn = append([]string{}, slices.Sorted(maps.Keys(reads))...)
		for _, id := range u.DependsOn {
			u.Reads = append(u.Reads, reads[id])
		}
	}
}

// readAt is the address at which other units would read this one.
func (u *draft) readAt() backend.Address {
	if u.likely.Type != "" {
		return u.likely
	}
	return u.address
}

type readSet map[string]Read

func (set readSet) add(upstreams []*draft, read Read) {
	for _, upstream := range upstreams {
		earlier := set[upstream.ID]
		merged := Read{
			Upstream: upstream.ID,
			Dir:      cmp.Or(earlier.Dir, read.Dir),
			All:      earlier.All || read.All,
			Declared: earlier.Declared || read.Declared,
			Mocked:   earlier.Mocked || read.Mocked,
		}
		if !merged.All {
			merged.Outputs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(earlier.Outputs, read.Outputs))))
		}
		set[upstream.ID] = merged
	}
}

// boilerplate removes the parts that nearly every state's address has.
var boilerplate = strings.NewReplacer(
	eval.Hole, "", "terraform", "", "tfstate", "", "default", "", "state", "", "env:", "",
	".", "", "/", "", "-", "", "_", "",
)

// isDistinctive reports whether the known part of an address is more than what every address has.
func isDistinctive(part string) bool { return boilerplate.Replace(part) != "" }

func mayEqual(a, b string) bool {
	bothPartial := !eval.Exact(a) && !eval.Exact(b)
	return eval.Matches(a, b) || eval.Matches(b, a) || bothPartial && (!isDistinctive(a) || !isDistinctive(b))
}

// writers finds the units behind an address. With holes in it, the answer must be unambiguous.
func (l linker) writers(address backend.Address, reader *draft) []*draft {
	possible, ok := l.found[address]
	if !ok {
		possible = l.possibleWriters(address)
		l.found[address] = possible
	}
	if sure := only(possible, func(u *draft) bool { return u.readAt() == address && address.Known() }); len(sure) > 0 {
		return sure
	}
	possible = nearest(possible, reader)
	isAnother := func(u *draft) bool { return u.Layer != possible[0].Layer && u.readAt() != possible[0].readAt() }
	if len(only(possible, isAnother)) > 0 {
		return nil
	}
	return possible
}

func (l linker) possibleWriters(address backend.Address) []*draft {
	if !isDistinctive(address.Key) && (!eval.Exact(address.Key) || !isDistinctive(address.Store)) {
		return nil
	}
	pool := l.drafts
	if eval.Exact(address.Key) {
		pool = slices.Concat(l.byKey[address.Key], l.open)
	}
	return only(pool, func(u *draft) bool {
		at := u.readAt()
		sameStore := at.Type == address.Type && mayEqual(at.Store, address.Store)
		if !sameStore || !eval.Matches(at.Key, address.Key) && !eval.Matches(address.Key, at.Key) {
			return false
		}
		return isDistinctive(at.Key) || eval.Exact(at.Key) && isDistinctive(at.Store)
	})
}

func only(drafts []*draft, keep func(*draft) bool) (kept []*draft) {
	for _, u := range drafts {
		if keep(u) {
			kept = append(kept, u)
		}
	}
	return kept
}

// nearest narrows units to those in the reader's own place, or else in shared. Failing both, all remain.
func nearest(drafts []*draft, reader *draft) []*draft {
	for _, near := range []func(*draft) bool{
		func(u *draft) bool {
			return u.Label == reader.Label && u.Region == reader.Region && u.Environment == reader.Environment
		},
		func(u *draft) bool { return u.Label == reader.Label && u.Environment == reader.Environment },
		func(u *draft) bool { return u.Environment == reader.Environment },
		func(u *draft) bool { return u.Environment == Shared },
	} {
		if found := only(drafts, near); len(found) > 0 {
			return found
		}
	}
	return drafts
}

func (l linker) inDir(dir string, reader *draft) []*draft {
	if eval.Exact(dir) && len(l.byDir[dir]) > 0 {
		return l.byDir[dir]
	}
	if eval.Exact(dir) { // it may be a stack
		return only(l.drafts, func(u *draft) bool { return tree.Within(u.Dir, tree.Join(dir, tree.StackDir)) })
	}
	if strings.HasSuffix(dir, "/"+eval.Hole) {
		return nil
	}
	return nearest(only(l.drafts, func(u *draft) bool { return eval.Matches(dir, u.Dir) }), reader)
}

// declared resolves an entry of depends_on: a glob of layer names, or of directories if it starts with a slash.
func (l linker) declared(entry string, reader *draft) (upstreams []*draft) {
	name, place, placed := strings.Cut(entry, "@")
	if _, ok := l.named[name]; !ok {
		pattern := glob.Compile(strings.TrimPrefix(name, "/"))
		l.named[name] = only(l.drafts, func(u *draft) bool {
			return pattern.Match(u.Dir) || pattern.Match(u.Layer) && !strings.HasPrefix(name, "/")
		})
	}
	byLayer := map[string][]*draft{}
	for _, u := range l.named[name] {
		_, inEnvironment := MatchEnvironment(place, []string{u.Environment})
		if !placed || inEnvironment || place == u.Label || place == u.variantName() {
			byLayer[u.Layer] = append(byLayer[u.Layer], u)
		}
	}
	if len(byLayer) == 0 {
		reader.inputs.Problem("%s: depends_on names %q, which matches no layer; `terrace layers` lists them", config.File,
			entry)
	}
	for layer, units := range byLayer {
		near := nearest(units, reader)
		eitherShared := near[0].Environment == Shared || reader.Environment == Shared
		elsewhere := near[0].Environment != reader.Environment && !eitherShared
		if placed {
			upstreams = append(upstreams, units...)
		} else if layer != reader.Layer && (!elsewhere || len(l.named[name]) == 1) {
			upstreams = append(upstreams, near...)
		}
	}
	return upstreams
}

// cycles returns the groups of units that depend on each other, by Tarjan's method.
func cycles(drafts []*draft) (groups [][]string) {
	upstreams, order, low := map[string][]string{}, map[string]int{}, map[string]int{}
	for _, u := range drafts {
		upstreams[u.ID] = u.DependsOn
	}
	var stack []string
	var visit func(id string)
	visit = func(id string) {
		depth := len(stack)
		order[id] = len(order) + 1
		low[id], stack = order[id], append(stack, id)
		for _, next := range upstreams[id] {
			if order[next] == 0 {
				visit(next)
			}
			low[id] = min(low[id], low[next])
		}
		if low[id] < order[id] {
			return
		}
		if len(stack) > depth+1 {
			groups = append(groups, slices.Sorted(slices.Values(stack[depth:])))
		}
		for _, done := range stack[depth:] {
			low[done] = len(drafts) + 1
		}
		stack = stack[:depth]
	}
	for _, u := range drafts {
		if order[u.ID] == 0 {
			visit(u.ID)
		}
	}
	return groups
}
