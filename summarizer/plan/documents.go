package plan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/summarizer/diff"
)

// A marked string may be a JSON or YAML document, such as Helm's values, which a provider copies in another encoding.
// To take each of its values for a secret would hide every `true` and "nginx" in the plan. So those that may be
// credentials are secrets everywhere, and the others give away only the copies that their own resource holds.

var (
	credentialName = regexp.MustCompile(
		`(?i)pass|pwd|secret|token|credential|private|salt|(api|access|license)[_-]?key|^(pin|auth|stringData)$`)
	// plainName names what is no credential, however long. Providers mark whole files, such as a Lambda's build plan.
	plainName = regexp.MustCompile(
		`(?i)(^|_)(filename|dir|path|runtime|handler|image|repository|tag|version|region|namespace|arn)$`)
	// ordinaryText is words and short numbers, as in "production", "IfNotPresent", "us-east-1" and "10.0.0.0/16".
	ordinaryText = regexp.MustCompile(`^(?:(?:[a-z]+|(?:[A-Z][a-z]+)+|[a-z]?\d{1,4}[a-zA-Z]{0,2})(?:[-_./: ]|$))+$`)
)

// Text of minRandom bytes or more may be a credential unless it is ordinary, and from minPhrase on, even then.
const minRandom, minPhrase = 8, 16

// A leaf is a string or number in a document.
type leaf struct {
	text  string
	named bool // the document calls it a credential
	plain bool // the document calls it something that is none
}

func (l leaf) mayBeCredential() bool {
	unusual := len(l.text) >= minPhrase || len(l.text) >= minRandom && !ordinaryText.MatchString(l.text)
	return l.named || unusual && !l.plain
}

// leavesOf lists the values of the document in text, if there is one, and of the documents in that.
func leavesOf(text string, depth int) []leaf {
	document, ok := diff.Document(text)
	if !ok || depth >= diff.MaxDocuments {
		return nil
	}
	var leaves []leaf
	var visit func(v diff.Value, named bool)
	visit = func(v diff.Value, named bool) {
		isText := v.Kind == diff.String && strings.TrimSpace(v.Text) != "" && v.Text != "true" && v.Text != "false"
		if isText || v.Kind == diff.Number {
			leaves = append(leaves, leaf{v.Text, named && (isText || len(v.Text) >= minInside), plainName.MatchString(v.Key)})
			leaves = append(leaves, leavesOf(v.Text, depth+1)...)
		}
		namedBySibling := credentialName.MatchString(v.Get("name").Text) // {name: DB_PASSWORD, value: …}
		for _, item := range v.Items {
			inherits := named && (v.Kind == diff.List || v.Key != "auth" && item.Key != "name")
			visit(item, inherits || credentialName.MatchString(item.Key) || namedBySibling && item.Key == "value")
		}
	}
	visit(document, false)
	return leaves
}

// gatherResource adds what is marked in the states of one resource, and returns its copies of marked documents.
func (s secretSet) gatherResource(states ...diff.Value) (copies []string) {
	own, marked := secretSet{}, map[string]bool{}
	for _, state := range states {
		own.gather(state, false)
	}
	for secret := range own {
		s[secret] = true
		for _, l := range leavesOf(secret, 0) {
			marked[l.text] = true
		}
	}
	if len(marked) == 0 {
		return nil
	}
	isMarked := func(l leaf) bool { return marked[l.text] }
	for _, state := range states {
		state.Any(func(v diff.Value) bool {
			if v.Kind == diff.String && !s[v.Text] && slices.ContainsFunc(leavesOf(v.Text, 0), isMarked) {
				copies = append(copies, v.Text)
			}
			return false
		})
	}
	return copies
}

// credentials lists the values in the set's documents that are secrets wherever they appear.
func (s secretSet) credentials() []string {
	var all []string
	for secret := range s {
		for _, l := range leavesOf(secret, 0) {
			if l.mayBeCredential() {
				all = append(all, l.text)
			}
		}
	}
	return all
}
