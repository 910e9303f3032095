// Package english words numbers and plurals, and finds what a mistyped word was meant to be.
package english

import (
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
)

// Number writes n with commas between its thousands.
func Number(n int) string {
	if n < 0 {
		return "-" + Number(-n)
	}
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Plural writes a count with its noun, as in "1 unit" or "1,200 policies".
func Plural(n int, noun string) string { return Number(n) + " " + Noun(n, noun) }

// Noun returns the form of a regular noun that goes with n.
func Noun(n int, noun string) string {
	if n == 1 {
		return noun
	}
	if stem, ok := strings.CutSuffix(noun, "y"); ok && strings.TrimRight(stem, "aeou") == stem {
		return stem + "ies"
	}
	return noun + "s"
}

// List joins words as in "a, b and c".
func List(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}

// Nearest returns the choice that word is most likely a slip for, in any letter case. Of equals it takes the first.
func Nearest(word string, choices []string) (string, bool) {
	word = strings.ToLower(word)
	best, fewest := "", 0
	for _, choice := range choices {
		if edits, ok := slip(word, strings.ToLower(choice)); ok && (best == "" || edits < fewest) {
			best, fewest = choice, edits
		}
	}
	return best, best != ""
}

// slip counts the edits between two words, and reports whether they are few enough for a typing error: one edit, two
// letters swapped, or a third of the choice's letters if the first is right.
func slip(word, choice string) (edits int, ok bool) {
	if word == "" || choice == "" {
		return 0, false
	}
	allowed := 1
	if word[0] == choice[0] {
		allowed = max(1, len(choice)/3)
	}
	if len(word) > len(choice)+2*allowed {
		return 0, false // spares the work on a very long word
	}
	edits = levenshtein.Distance(word, choice, nil)
	return edits, edits <= allowed || edits == 2 && slices.Equal(sortedLetters(word), sortedLetters(choice))
}

func sortedLetters(word string) []rune { return slices.Sorted(slices.Values([]rune(word))) }
