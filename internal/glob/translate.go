package glob

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// maxLength bounds the work of translating a glob, which grows with the square of its nesting.
const maxLength = 8192

// syntax holds the two ways in which the reading of a glob varies.
type syntax struct {
	text         bool // a slash is a character like any other
	placeholders bool // {name} captures, instead of being a single choice
}

var (
	placeholder = regexp.MustCompile(`^\{([a-z][a-z0-9_]*)\}`)
	class       = regexp.MustCompile(`(?s)^\[([!^]?)((?:\\.|[^\]\\])+)\]`)
	classItem   = regexp.MustCompile(`(?s)\\?(.)(?:-\\?(.))?`)
	plainRun    = regexp.MustCompile(`[^*?/]+`)
)

func (s syntax) compile(glob string) Pattern {
	if len(glob) > maxLength {
		return Pattern{}
	}
	glob = strings.ToValidUTF8(glob, "?")
	re, _ := regexp.Compile("(?s)^" + s.translate(glob) + "$")
	p := Pattern{re: re}
	if !strings.ContainsAny(glob, `[{\`) {
		for _, run := range plainRun.FindAllString(glob, -1) {
			if len(run) > len(p.literal) {
				p.literal = run
			}
		}
	}
	return p
}

// translate turns a glob into a regular expression.
func (s syntax) translate(glob string) string {
	var out strings.Builder
	for glob != "" {
		expression, length := s.token(glob)
		out.WriteString(expression)
		glob = glob[length:]
	}
	return out.String()
}

// token translates the start of a glob, and says how many bytes that took.
func (s syntax) token(glob string) (expression string, length int) {
	anyOne := "[^/]"
	if s.text {
		anyOne = "."
	}
	switch {
	case !s.text && glob == "/**":
		return "(?:/.*)?", 3
	case !s.text && strings.HasPrefix(glob, "/**/**"):
		return "", 3
	case !s.text && strings.HasPrefix(glob, "**/"):
		return "(?:.*/)?", 3
	case strings.HasPrefix(glob, "**"):
		return ".*", 2
	case glob[0] == '*':
		return anyOne + "*", 1
	case glob[0] == '?':
		return anyOne, 1
	case glob[0] == '\\' && len(glob) > 1:
		_, size := utf8.DecodeRuneInString(glob[1:])
		return regexp.QuoteMeta(glob[1 : 1+size]), 1 + size
	}
	if parts := placeholder.FindStringSubmatch(glob); parts != nil && s.placeholders {
		return "(?P<" + parts[1] + ">[^/]+)", len(parts[0])
	}
	if parts := class.FindStringSubmatch(glob); parts != nil {
		asWritten := `\[` + s.translate(parts[1]+parts[2]) + `\]`
		return "(?:" + s.translateClass(parts[1] != "", parts[2]) + "|" + asWritten + ")", len(parts[0])
	}
	if choices, length := splitChoices(glob); length > 0 {
		for i, choice := range choices {
			choices[i] = s.translate(choice)
		}
		return "(?:" + strings.Join(choices, "|") + ")", length
	}
	_, size := utf8.DecodeRuneInString(glob)
	return regexp.QuoteMeta(glob[:size]), size
}

func (s syntax) translateClass(negated bool, items string) string {
	var set string
	for _, item := range classItem.FindAllStringSubmatch(items, -1) {
		from, _ := utf8.DecodeRuneInString(item[1])
		to, _ := utf8.DecodeRuneInString(item[2] + item[1])
		set += fmt.Sprintf(`\x{%x}-\x{%x}`, from, max(from, to))
	}
	switch {
	case !negated:
		return "[" + set + "]"
	case s.text:
		return "[^" + set + "]"
	}
	return "[^/" + set + "]"
}

// splitChoices splits the braces that start a glob at their own commas. The length is 0 if none start it.
func splitChoices(glob string) (choices []string, length int) {
	if glob[0] != '{' {
		return nil, 0
	}
	depth, start := 0, 1
	for i := 0; i < len(glob); i++ {
		switch glob[i] {
		case '\\':
			i++
		case '{':
			depth++
		case ',':
			if depth == 1 {
				choices, start = append(choices, glob[start:i]), i+1
			}
		case '}':
			if depth--; depth == 0 {
				return append(choices, glob[start:i]), i + 1
			}
		}
	}
	return nil, 0
}
