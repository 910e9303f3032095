package plan

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/terrace/terrace/summarizer/diff"
)

// A secret shorter than minInside is hidden only where it is a whole value: "1" is inside too much.
const minInside = 4

// Secrets lists the values that a plan marks as sensitive, for Scrub. It is empty if the plan cannot be read.
func Secrets(planJSON []byte) []string {
	doc, err := decode(planJSON)
	if err != nil {
		return nil
	}
	return slices.Sorted(maps.Keys(doc.secrets()))
}

// Scrub replaces each secret in text, also where it is quoted, encoded, or printed line by line.
func Scrub(text string, secrets []string) string {
	var spans [][]int
	for _, secret := range secrets {
		for _, form := range append(forms(secret), linesOf(secret)...) {
			spans = append(spans, occurrences(text, form)...)
		}
		spans = append(spans, wrapped(text, secret)...)
	}
	slices.SortFunc(spans, func(a, b []int) int { return a[0] - b[0] })
	var out strings.Builder
	done := 0
	for i, span := range spans {
		if i == 0 || span[0] > done {
			out.WriteString(text[done:span[0]] + diff.Sensitive)
		}
		done = max(done, span[1])
	}
	return out.String() + text[done:]
}

// occurrences finds a secret, also where it overlaps itself. A very short one is found only as a whole quoted value.
func occurrences(text, secret string) [][]int {
	if secret == "" {
		return nil
	}
	if len(secret) < minInside {
		secret = `"` + secret + `"`
	}
	var spans [][]int
	for from := 0; ; from++ {
		i := strings.Index(text[from:], secret)
		if i < 0 {
			return spans
		}
		from += i
		spans = append(spans, []int{from, from + len(secret)})
	}
}

// wrapped finds a phrase that Terraform broke over the lines of an error.
func wrapped(text, secret string) [][]int {
	words := strings.Fields(secret)
	if len(words) < 2 || len(secret) > 1000 || !utf8.ValidString(secret) || !strings.Contains(text, words[0]) {
		return nil
	}
	for i, word := range words {
		words[i] = regexp.QuoteMeta(word)
	}
	return regexp.MustCompile(strings.Join(words, `[\s│]+`)).FindAllStringIndex(text, -1)
}

// templateEscapes is what HCL adds to quoting, as in the instance key of an address.
var templateEscapes = strings.NewReplacer("${", "$${", "%{", "%%{")

// forms lists the ways in which a secret is commonly written.
func forms(secret string) []string {
	all := []string{secret, strings.TrimSpace(secret)}
	if len(secret) >= minInside {
		asJSON, _ := json.Marshal(secret) // escapes as jsonencode does, and cannot fail on a string
		quoted := strconv.Quote(secret)
		quoted = quoted[1 : len(quoted)-1]
		all = append(all, string(asJSON[1:len(asJSON)-1]), quoted, templateEscapes.Replace(quoted), url.QueryEscape(secret),
			base64.RawStdEncoding.EncodeToString([]byte(secret)))
	}
	if len(secret) >= minRandom {
		all = append(all, withinBase64(secret)...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// withinBase64 lists how a secret reads inside the base64 of a longer text, for each place in a group of three bytes
// at which it can start. The characters that it shares with its neighbours are left out.
func withinBase64(secret string) []string {
	var all []string
	for lead, shared := range []int{0, 2, 3} {
		data := append(make([]byte, lead), secret...)
		all = append(all, base64.RawStdEncoding.EncodeToString(data)[shared:len(data)*4/3])
	}
	return all
}

// linesOf lists the lines of a secret of several, but not those too short to give anything away, such as "}".
func linesOf(secret string) []string {
	var lines []string
	if strings.Contains(secret, "\n") {
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= 2*minInside {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

type secretSet map[string]bool

func (d *document) secrets() secretSet {
	set := secretSet{}
	var copies []string
	for _, r := range slices.Concat(d.resources(), d.Drift) {
		if r != nil {
			copies = append(copies, set.gatherResource(r.Change.before, r.Change.after)...)
			if strings.HasPrefix(r.Type, "random_password") {
				set.gather(r.Change.importing.Get("id"), true)
			}
		}
	}
	for _, c := range d.Outputs {
		set.gather(c.before, false)
		set.gather(c.after, false)
	}
	for name, variable := range d.Configuration.Root.Variables {
		set.gather(variable.Default, variable.Sensitive)
		set.gather(d.Variables[name].Value, variable.Sensitive)
	}
	for _, output := range d.Prior.Values.Outputs {
		set.gather(output.Value, output.Sensitive)
	}
	d.Prior.Values.Root.each(func(r stateResource) { copies = append(copies, set.gatherResource(r.values)...) })
	for _, secret := range append(set.credentials(), copies...) {
		set[secret] = true
	}
	return set
}

func (s secretSet) gather(v diff.Value, secret bool) {
	secret = secret || v.Secret
	isText := v.Kind == diff.String && strings.TrimSpace(v.Text) != ""
	if secret && (isText || v.Kind == diff.Number && len(v.Text) >= minInside) {
		s[v.Text] = true
	}
	for _, item := range v.Items {
		if secret && !isSchemaName(item.Key) {
			s[item.Key] = true
		}
		s.gather(item, secret)
	}
}

// isSchemaName tells "host" and "client_key", which name parts of a secret, from keys that may be secrets themselves.
func isSchemaName(key string) bool {
	return len(key) < minInside || strings.Trim(key, "abcdefghijklmnopqrstuvwxyz_") == ""
}

// detector finds any of many secrets in a text, in time that hardly depends on how many there are.
type detector struct {
	short  map[string]bool
	starts map[[minInside]byte]bool
	sorted []string // none begins with another, so a binary search finds the only candidate
}

func (s secretSet) detector() *detector {
	d := &detector{short: map[string]bool{}, starts: map[[minInside]byte]bool{}}
	var long []string
	for secret := range s {
		// A key's lines are found however it is indented; lines with spaces are too often plain settings.
		isPlain := func(line string) bool { return len(line) < 16 || strings.Contains(line, " ") }
		keyLike := slices.DeleteFunc(linesOf(secret), isPlain)
		for _, form := range append(forms(secret), keyLike...) {
			if len(form) < minInside {
				d.short[form] = true
			} else {
				long = append(long, form)
			}
		}
	}
	slices.Sort(long)
	for _, form := range long {
		if len(d.sorted) == 0 || !strings.HasPrefix(form, d.sorted[len(d.sorted)-1]) {
			d.sorted = append(d.sorted, form)
			d.starts[[minInside]byte([]byte(form[:minInside]))] = true
		}
	}
	return d
}

func (d *detector) holds(text string) bool {
	for i := 0; len(d.sorted) > 0 && i+minInside <= len(text); i++ {
		if !d.starts[[minInside]byte{text[i], text[i+1], text[i+2], text[i+3]}] {
			continue
		}
		at, exact := slices.BinarySearch(d.sorted, text[i:])
		if exact || at > 0 && strings.HasPrefix(text[i:], d.sorted[at-1]) {
			return true
		}
	}
	return d.short[text]
}

// address hides the instance keys that hold a secret.
func (d *detector) address(address string) string {
	return MapKeys(address, func(key string) string {
		if strings.HasPrefix(key, `["`) && d.holds(key) {
			return "[" + diff.Sensitive + "]"
		}
		return key
	})
}

// conceal marks all that must not be shown beyond what the masks say.
func (d *detector) conceal(r *resource) {
	c := &r.Change
	for _, side := range []*diff.Value{&c.before, &c.after} {
		if r.Mode == outputMode || side.Kind != diff.Object {
			side.Conceal(d.holds)
			side.Secret = side.Secret || c.unmasked
			continue
		}
		copiesSecret := r.Type == "terraform_data" && side.Get("input").Any(diff.IsSecret)
		for i := range side.Items { // a resource's own attribute names come from its schema, and are no secret
			attribute := &side.Items[i]
			attribute.Conceal(d.holds)
			attribute.Secret = attribute.Secret || c.unmasked || copiesSecret && attribute.Key == "output"
		}
	}
}
