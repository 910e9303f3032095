package plan

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/terrace/terrace/summarizer/diff"
)

// A marked string may be a JSON or YAML document, such as Helm's values, which a provider copies in another encoding.
// To take each of its values for a secret would hide every `true` and "nginx" in the plan. So those that may be
// credentials are secrets everywhere, and the others give away only the copies that their own resource holds.

var (
	credentialName = regexp.MustCompile(`(?i)pass(w|phrase|code|[_.-]|$)|pwd|secret|token|credential|salt|` +
		`(api|access|license|private|encryption|signing|master)[_-]?key|^(pin|auth|stringData)$`)
	// aboutCredential names what only says where a credential is, or what it is like.
	aboutCredential = regexp.MustCompile(
		`(?i)^existing|^(name|namespace|type|kind|port)$|(secret_?name|pull_?secrets|ref|file|seconds|ttl|length)$`)
	// plainName names what is no credential, however long. Providers mark whole files, such as a Lambda's build plan.
	plainName = regexp.MustCompile(
		`(?i)(^|_)(filename|dir|path|runtime|handler|image|repository|tag|version|region|namespace|arn)$`)
	// ordinaryText is words and short numbers, as in "production", "IfNotPresent", "us-east-1" and "10.0.0.0/16".
	ordinaryText = regexp.MustCompile(`^(?:(?:[a-z]+|(?:[A-Z][a-z]+)+|[a-z]?\d{1,4}[a-zA-Z]{0,2})(?:[-_./: ]|$))+$`)
	// scattered is digits strewn among letters.
	scattered = regexp.MustCompile(`[A-Za-z]\d+[A-Za-z]+\d`)
)

// Text of minRandom bytes or more may be a credential unless it is ordinary, and from minPhrase on, even then.
const minRandom, minPhrase = 8, 16

// A leaf is a key, string or number in a document.
type leaf struct {
	text  string
	named bool // the document calls it a credential
	plain bool // the document calls it something that is none
	key   bool
}

func (l leaf) mayBeCredential() bool {
	if l.named || len(l.text) < minRandom {
		return l.named
	}
	if l.plain || l.key { // unless it looks generated; a hash has letters of one case
		return scattered.MatchString(l.text) && strings.ToLower(l.text) != l.text && strings.ToUpper(l.text) != l.text
	}
	return len(l.text) >= minPhrase || !ordinaryText.MatchString(l.text)
}

// fromBase64 decodes text if it is the encoding of other text.
func fromBase64(text string) (string, bool) {
	data, err := base64.StdEncoding.DecodeString(text)
	isBinary := func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) && !unicode.IsSpace(r) }
	return string(data), err == nil && len(data) >= minInside && !bytes.ContainsFunc(data, isBinary)
}

// inside lists what a leaf's text holds as base64 or as a document, and what that holds in turn.
func (l leaf) inside(depth int) []leaf {
	if depth >= diff.MaxDocuments {
		return nil
	}
	if text, ok := fromBase64(l.text); ok {
		l.text = text
		return append(l.inside(depth+1), l)
	}
	document, ok := diff.Document(l.text)
	if !ok {
		return nil
	}
	var leaves []leaf
	var visit func(v diff.Value, named bool)
	visit = func(v diff.Value, named bool) {
		if v.Key != "" {
			leaves = append(leaves, leaf{text: v.Key, key: true})
		}
		isText := v.Kind == diff.String && strings.TrimSpace(v.Text) != "" && v.Text != "true" && v.Text != "false"
		if isText || v.Kind == diff.Number {
			value := leaf{text: v.Text, named: named && (isText || len(v.Text) >= minInside)}
			value.plain = plainName.MatchString(v.Key)
			leaves = append(append(leaves, value), value.inside(depth+1)...)
		}
		namedBySibling := credentialName.MatchString(v.Get("name").Text) // {name: DB_PASSWORD, value: …}
		for _, item := range v.Items {
			inherits := named && (v.Kind == diff.List || v.Key != "auth")
			isNamed := inherits || credentialName.MatchString(item.Key) || namedBySibling && item.Key == "value"
			visit(item, isNamed && !aboutCredential.MatchString(item.Key))
		}
	}
	visit(document, false)
	return leaves
}

func leavesOf(text string) []leaf { return leaf{text: text}.inside(0) }

// gatherResource adds what is marked in the states of one resource, and returns its copies of marked documents.
func (s secretSet) gatherResource(states ...diff.Value) (copies []string) {
	own, marked := secretSet{}, map[leaf]bool{}
	for _, state := range states {
		own.gather(state, false)
	}
	for secret := range own {
		s[secret] = true
		for _, l := range leavesOf(secret) {
			marked[leaf{text: l.text, key: l.key}] = true
		}
	}
	if len(marked) == 0 {
		return nil
	}
	isMarked := func(l leaf) bool { return marked[leaf{text: l.text, key: l.key}] }
	isMarkedWord := func(word string) bool {
		return len(word) >= minInside && (marked[leaf{text: word}] || marked[leaf{text: strings.Trim(word, `"'.,`)}])
	}
	isCopy := func(text string) bool { // a document, or prose such as a chart's notes
		words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '=' })
		return len(words) > 1 && slices.ContainsFunc(words, isMarkedWord) || slices.ContainsFunc(leavesOf(text), isMarked)
	}
	for _, state := range states {
		state.Any(func(v diff.Value) bool {
			if v.Kind == diff.String && !s[v.Text] && isCopy(v.Text) {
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
		for _, l := range leavesOf(secret) {
			if l.mayBeCredential() {
				all = append(all, l.text)
			}
		}
	}
	return all
}
