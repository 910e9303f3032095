// Package stage knows the usual names of environments and regions.
package stage

import (
	"regexp"
	"slices"
	"strings"
)

// A stage is a step of promotion with its usual spellings, written without separators.
type stage struct {
	unambiguous string // spellings that mean an environment wherever they stand
	ambiguous   string // spellings that are ordinary words too
}

// stages is in promotion order.
var stages = []stage{
	{"", "local"}, {"", "ephemeral"}, {"", "prototype"}, {"", "poc"}, {"", "lab"}, {"", "playground"},
	{"sandbox sbox sbx", ""}, {"", "review"}, {"", "preview"},
	{"dev development", "develop devel"}, {"devtest", ""}, {"devstg", ""},
	{"tst", "test testing"}, {"", "integration int integ"}, {"", "sit"}, {"qa", ""}, {"", "demo"},
	{"", "perf performance"}, {"", "loadtest"},
	{"nonprod nonproduction nonprd nonlive", ""}, {"uat", ""}, {"", "acceptance acc"},
	{"staging stg", "stage stag"}, {"preprod preproduction preprd prelive", ""}, {"", "beta"}, {"", "canary"},
	{"prod production prd", "live"},
}

// Unranked is the rank of a name that is no usual stage. It follows all others.
var Unranked = len(stages)

type spelling struct {
	rank        int
	unambiguous bool
}

var spellings = func() map[string]spelling {
	all := map[string]spelling{}
	for rank, s := range stages {
		for word := range strings.FieldsSeq(s.unambiguous) {
			all[word] = spelling{rank, true}
		}
		for word := range strings.FieldsSeq(s.ambiguous) {
			all[word] = spelling{rank, false}
		}
	}
	return all
}()

// A Word is a stage found in a name.
type Word struct {
	Text          string // as the name spells it, without a trailing number
	Before, After string // the rest of the name, without the separators next to the word
	Rank          int
	Unambiguous   bool
}

// Whole reports whether the name is nothing but the stage, perhaps with a number.
func (w Word) Whole() bool { return w.Before == "" && w.After == "" }

// Production reports whether the stage is the last one.
func (w Word) Production() bool { return w.Rank == Unranked-1 }

func isSeparator(r rune) bool { return r == '-' || r == '_' || r == '.' || r == ' ' }

// Tokens splits a name at its separators.
func Tokens(name string) []string { return strings.FieldsFunc(name, isSeparator) }

// Find returns the stage in a name. It matches whole tokens, and prefers an unambiguous word, then the last.
func Find(name string) (found Word, ok bool) {
	offset, previous, previousStart := 0, "", 0
	for _, token := range Tokens(name) {
		start := offset + strings.Index(name[offset:], token)
		offset = start + len(token)
		letters := strings.TrimRight(token, "0123456789")
		from, word := start, strings.ToLower(letters)
		if _, joined := spellings[previous+word]; joined && (previous == "non" || previous == "pre") {
			from, word = previousStart, previous+word
		}
		if s, known := spellings[word]; known && (s.unambiguous || !found.Unambiguous) {
			found, ok = Word{name[from : start+len(letters)], strings.TrimRightFunc(name[:from], isSeparator),
				strings.TrimLeftFunc(name[offset:], isSeparator), s.rank, s.unambiguous}, true
		}
		previous, previousStart = strings.ToLower(token), start
	}
	return found, ok
}

// Rank places a name in the usual promotion order.
func Rank(name string) int {
	if word, ok := Find(name); ok {
		return word.Rank
	}
	return Unranked
}

// Key is the same for names that differ only in letter case, separators or the spelling of their stage.
func Key(name string) string {
	if word, ok := Find(name); ok {
		s := stages[word.Rank]
		name = strings.Replace(name, word.Text, strings.Fields(s.unambiguous + " " + s.ambiguous)[0], 1)
	}
	return strings.ToLower(strings.Join(Tokens(name), "-"))
}

var sharedNames = strings.Fields(`shared common global management mgmt tools tooling shared-services security network
	networking audit logging log-archive root org organization bootstrap`)

// IsShared reports whether a name usually stands for what all environments share.
func IsShared(name string) bool { return slices.Contains(sharedNames, Key(name)) }

const compass = `(north|south|east|west|central){1,2}`

// These are the forms of each cloud's region names, and their usual short forms.
const (
	awsRegion    = `(us|eu|ap|sa|ca|me|af|il|mx|cn|uk)(-gov)?([-_]?` + compass + `[-_]?|-[a-z]{5,}-)\d` // and Oracle's
	googleRegion = `(europe|asia|australia|africa|northamerica|southamerica)-` + compass + `\d+`
	azureRegion  = compass + `(us|europe|asia|india)\d?|(uk|australia|brazil|canada|france|germany|italy|japan|korea|` +
		`norway|poland|spain|sweden|switzerland|uae|southafrica)` + compass + `\d?`
	shortRegion = `(us|eu|ap|ca|sa)(e|w|n|s|c|ne|se)\d|(us|eu)(-(east|west|north|central))?\d?|` +
		`uk|ca|au|jp|apac|emea|weu|neu|itn|eus\d?|wus\d?|uks|ukw`
)

var region = regexp.MustCompile(`^(?i:` + awsRegion + `|` + googleRegion + `|` + azureRegion + `|` + shortRegion + `)$`)

// IsRegion reports whether a name is a cloud region, or a usual short form of one.
func IsRegion(name string) bool { return region.MatchString(name) }

// Shared is the environment of layers that have none.
const Shared = "shared"

// EnvironmentOf is the step of promotion that a label belongs to: prod for weu-prod.
func EnvironmentOf(label string) string {
	if word, ok := Find(label); ok {
		return word.Text
	}
	if label == "" || IsShared(label) {
		return Shared
	}
	return label
}

// Covers reports whether a name means a label, or the label's environment.
func Covers(name, label string) bool {
	return Key(name) == Key(label) || Key(name) == Key(EnvironmentOf(label))
}
