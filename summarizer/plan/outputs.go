package plan

import (
	"bytes"
	"encoding/gob"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"

	"github.com/terrace/terrace/summarizer/diff"
)

// Outputs are a unit's outputs as they will be once its plan is applied, by name. Unlike a Plan, they hold secrets.
type Outputs map[string]Output

// Output is one planned output. It is null if the plan removes it.
type Output struct {
	Value diff.Value
	Type  []byte // in JSON
	// TypeGuessed says that Type is the stored value's, if there is one. Plan JSON has no other while parts are unknown.
	TypeGuessed bool
	Sensitive   bool
	Changes     bool
	Secrets     []string          // in it, before and after
	Causes      map[string]Origin // by each text that it loses
}

// Origin is the change in another unit from which a change follows.
type Origin struct {
	Unit    string `json:"unit"`
	Address string `json:"address"` // of a resource, or else of the output
}

// Upstreams are the planned outputs that a unit reads, by the unit that has them.
type Upstreams map[string]Outputs

// ReadOutputs takes the planned outputs from the plan JSON of a unit.
func ReadOutputs(planJSON []byte, unit string, upstreams Upstreams) (Outputs, error) {
	doc, err := decode(planJSON)
	if err != nil {
		return nil, err
	}
	secrets := upstreams.addSecrets(doc.secrets()).detector()
	resources, inherited := doc.resources(), upstreams.causes()
	owners, outputs := ownersOf(resources), Outputs{}
	for name, c := range doc.Outputs {
		output := Output{
			Value: c.after, Type: doc.Prior.Values.Outputs[name].Type, Sensitive: c.sensitive, Changes: c.action != Keep,
			TypeGuessed: c.after.Any(isUnknown), Causes: map[string]Origin{},
		}
		own := secretSet{}
		for _, side := range []diff.Value{c.before, c.after} {
			side.Conceal(secrets.holds)
			own.gather(side, false)
		}
		output.Secrets = slices.Sorted(maps.Keys(own))
		for _, text := range lostTexts(c.before, c.after) {
			if i, owned := owners[text]; owned {
				output.Causes[text] = Origin{unit, secrets.address(resources[i].Address)}
			} else if origin, passedOn := inherited[text]; passedOn {
				output.Causes[text] = origin
			} else {
				output.Causes[text] = Origin{unit, "output." + name}
			}
		}
		outputs[name] = output
	}
	return outputs, nil
}

// Digests returns a keyed hash of each output that changes.
func (o Outputs) Digests(key []byte) map[string]string {
	s, digests := newSealer(key), map[string]string{}
	for name, output := range o {
		if output.Changes {
			sum := s.texts(string(output.Value.Append(nil)), string(output.Type), strconv.FormatBool(output.Sensitive))
			digests[name] = hex.EncodeToString(sum[:hashSize])
		}
	}
	return digests
}

// Change reports whether any of the outputs does.
func (o Outputs) Change() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(o)), func(output Output) bool { return output.Changes })
}

// Only returns those of the outputs that are named.
func (o Outputs) Only(names []string) Outputs {
	kept := maps.Clone(o)
	maps.DeleteFunc(kept, func(name string, _ Output) bool { return !slices.Contains(names, name) })
	return kept
}

// WithoutValues keeps only what hides the outputs' secrets and traces changes to them.
func (o Outputs) WithoutValues() Outputs {
	kept := Outputs{}
	for name, output := range o {
		kept[name] = Output{Secrets: output.Secrets, Causes: output.Causes}
	}
	return kept
}

// Secrets lists those in each sensitive output.
func (s State) Secrets() map[string][]string {
	secrets := map[string][]string{}
	for name, output := range s.Outputs {
		own := secretSet{}
		if own.gather(output.Value, output.Sensitive); len(own) > 0 {
			secrets[name] = slices.Sorted(maps.Keys(own))
		}
	}
	return secrets
}

// AddSecrets adds those that were not known while planning, by the outputs' names.
func (o Outputs) AddSecrets(secrets map[string][]string) {
	for name, output := range o {
		output.Secrets = distinct(slices.Concat(output.Secrets, secrets[name]))
		o[name] = output
	}
}

// Encode returns the outputs as they travel between workers. They must be encrypted there.
func (o Outputs) Encode() []byte {
	var data bytes.Buffer
	_ = gob.NewEncoder(&data).Encode(o) // plain data always encodes
	return data.Bytes()
}

// DecodeOutputs reverses Encode.
func DecodeOutputs(data []byte) (outputs Outputs, err error) {
	err = gob.NewDecoder(bytes.NewReader(data)).Decode(&outputs)
	return outputs, err
}

// Secrets lists the secrets in the outputs. Terraform forgets that an output is sensitive once another unit reads it.
func (u Upstreams) Secrets() []string { return slices.Sorted(maps.Keys(u.addSecrets(secretSet{}))) }

func (u Upstreams) addSecrets(set secretSet) secretSet {
	for _, outputs := range u {
		for _, output := range outputs {
			for _, secret := range output.Secrets {
				set[secret] = true
			}
		}
	}
	return set
}

func (u Upstreams) causes() map[string]Origin {
	causes := map[string]Origin{}
	for _, unit := range slices.Sorted(maps.Keys(u)) {
		for _, name := range slices.Sorted(maps.Keys(u[unit])) {
			maps.Copy(causes, u[unit][name].Causes)
		}
	}
	return causes
}

// lostTexts lists the strings and numbers that a value has before, and nowhere after.
func lostTexts(before, after diff.Value) (lost []string) {
	kept := map[string]bool{"": true}
	after.Any(func(v diff.Value) bool { kept[v.Text] = true; return false })
	before.Any(func(v diff.Value) bool {
		if !kept[v.Text] && v.Kind != diff.Bool {
			lost = append(lost, v.Text)
		}
		return false
	})
	return lost
}

// originOf finds the upstream change that takes away a value which the resource has. What forces a replacement counts
// first.
func originOf(r *resource, causes map[string]Origin) Origin {
	if len(causes) == 0 || r.Change.after.Kind == diff.Null {
		return Origin{}
	}
	var lost []string
	for _, path := range r.Change.replacePaths.Items {
		if len(path.Items) > 0 {
			name := path.Items[0].Text
			lost = append(lost, lostTexts(r.Change.before.Get(name), r.Change.after.Get(name))...)
		}
	}
	if len(lost) == 0 {
		lost = lostTexts(r.Change.before, r.Change.after)
	}
	for _, text := range lost {
		if origin, ok := causes[text]; ok {
			return origin
		}
	}
	return Origin{}
}
