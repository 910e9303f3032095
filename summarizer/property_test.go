package summarizer_test

import (
	"bytes"
	"flag"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	"pgregory.net/rapid"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/markdown"
	"github.com/terrace/terrace/summarizer"
	"github.com/terrace/terrace/summarizer/internal/plantest"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func everyForm(t rapid.TB, r *summarizer.Report, budget int) []string {
	data, err := r.JSON()
	if err != nil {
		t.Fatal(err)
	}
	return []string{
		r.Markdown(budget), r.Details(summarizer.MaxComment), r.FullText(true), string(data), fmt.Sprint(r.Dangers()),
	}
}

var actions = rapid.SampledFrom([]string{
	"create", "update", "delete", "delete,create", "create,delete", "forget", "forget,create", "melt",
})

// maskedValue draws a value and its mask. Every string under the mask is a new secret, and so is every key beneath it.
func maskedValue(t *rapid.T, depth int, hidden bool, secrets *[]string) (value, mask any) {
	marks := !hidden && rapid.IntRange(0, 3).Draw(t, "marks") == 0
	text := func(plain string) string {
		if !hidden && !marks {
			return plain
		}
		*secrets = append(*secrets, fmt.Sprintf(`CANARY"%d.`, len(*secrets)))
		return (*secrets)[len(*secrets)-1]
	}
	switch rapid.IntRange(0, min(depth, 2)).Draw(t, "kind") {
	case 0:
		value, mask = text(rapid.SampledFrom([]string{"a", "b", "x: 1\ny: 2"}).Draw(t, "plain")), false
	case 1:
		values, masks := []any{}, []any{}
		for range rapid.IntRange(0, 3).Draw(t, "length") {
			v, m := maskedValue(t, depth-1, hidden || marks, secrets)
			values, masks = append(values, v), append(masks, m)
		}
		value, mask = values, masks
	default:
		values, masks := plantest.Object{}, plantest.Object{}
		for _, key := range []string{"name", "x"}[:rapid.IntRange(0, 2).Draw(t, "size")] {
			key = text(key)
			values[key], masks[key] = maskedValue(t, depth-1, hidden || marks, secrets)
		}
		value, mask = values, masks
	}
	if marks {
		mask = true
	}
	return value, mask
}

func TestNoMaskedValueIsEverShown(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		var in summarizer.Input
		for u := range rapid.IntRange(1, 3).Draw(rt, "units") {
			var secrets []string
			var changes []plantest.Resource
			for i := range rapid.IntRange(1, 4).Draw(rt, "changes") {
				side := func() (string, string) {
					v, m := maskedValue(rt, 3, false, &secrets)
					return plantest.Encode(plantest.Object{"name": v}), plantest.Encode(plantest.Object{"name": m})
				}
				before, beforeMask := side()
				after, afterMask := side()
				changes = append(changes, change(fmt.Sprintf("aws_s3_bucket.b[%d]", i), actions.Draw(rt, "action"), before, after).
					With("before_sensitive", beforeMask).With("after_sensitive", afterMask).With("replace_paths", `[["name"]]`))
			}
			fields := plantest.Object{
				"resource_drift": changes, "relevant_attributes": []plantest.Object{{"resource": "aws_s3_bucket.b[0]"}},
			}
			for i, secret := range secrets[:min(len(secrets), 3)] { // copies that a provider made, without masks
				copied := rapid.SampledFrom([]any{
					"x" + secret, plantest.Encode([]string{secret}), "k: v\ns: " + secret, plantest.Object{secret: 1},
					[]plantest.Object{{"name": secret}},
				}).Draw(rt, "copy")
				changes = append(changes, change(fmt.Sprintf("a_copy.c[%d]", i), "update", `{"v": "k: v\n"}`,
					plantest.Encode(plantest.Object{"v": copied})))
				fields["output_changes"] = plantest.Object{"o": plantest.Output("create", "", plantest.Encode(copied))}
			}
			in.Units = append(in.Units,
				unit("app@"+environments[u], summarizer.Planned, read(t, plantest.Document(fields, changes...))))
		}
		forms := everyForm(rt, summarizer.Build(in), rapid.IntRange(0, 8000).Draw(rt, "budget"))
		for _, text := range append(forms, plantest.Encode(in.Units[0].Plan)) {
			if strings.Contains(text, "CANARY") {
				rt.Fatalf("a secret is shown:\n%s", text)
			}
		}
	})
}

var (
	destroys     = regexp.MustCompile(`(\d+) destroys?\b`)
	dataDestroys = regexp.MustCompile(`(\d+) [a-z ]+ destroyed`)
)

func TestNoDestroyOrFailureIsLost(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		in := summarizer.Input{Noise: []config.Noise{{Resources: []string{"a_*", "aws_*"}}}}
		destroyed, failed := map[string]int{}, []string{}
		total := 0
		for u := range rapid.IntRange(1, 12).Draw(rt, "units") {
			id := fmt.Sprintf("l%d@%s", u/3, environments[u%3])
			var changes []plantest.Resource
			for i := range rapid.IntRange(0, 12).Draw(rt, "changes") {
				resource := rapid.SampledFrom([]string{"aws_db_instance", "a_b", "a_c"}).Draw(rt, "type") + ".r" +
					fmt.Sprint(rapid.IntRange(0, 9).Draw(rt, "name"))
				action := actions.Draw(rt, "action")
				changes = append(changes,
					change(fmt.Sprintf("%s[%d]", resource, i), action, `{"v": 0}`, fmt.Sprintf(`{"v": %d}`, i%3)))
				if action == "delete" {
					destroyed[resource]++
					total++
				}
			}
			next := planned(t, id, changes...)
			if next.Recurring = rapid.Bool().Draw(rt, "recurring"); rapid.IntRange(0, 3).Draw(rt, "fails") == 0 {
				next.Status, next.Error = summarizer.Failed,
					"Error: "+strings.Repeat(fmt.Sprint(u%7, " "), rapid.IntRange(1, 3000).Draw(rt, "length"))
				failed = append(failed, next.Layer)
			}
			in.Units = append(in.Units, next)
		}
		report := summarizer.Build(in)

		grouped := 0
		for _, g := range report.Risks {
			if g.Action == "delete" {
				grouped += g.Count
			}
		}
		if grouped != total {
			rt.Fatalf("%d of %d destroys are in a group", grouped, total)
		}
		page := report.Details(summarizer.MaxComment)
		for resource := range destroyed {
			if !strings.Contains(page, "`"+resource+"[") {
				rt.Fatalf("%s is not named:\n%s", resource, page)
			}
		}

		budget := rapid.OneOf(rapid.IntRange(60, 3000), rapid.Just(summarizer.MaxComment)).Draw(rt, "budget")
		comment := report.Markdown(budget)
		headline, _, _ := strings.Cut(comment, "\n")
		count := destroys.FindStringSubmatch(headline)
		if count == nil {
			count = dataDestroys.FindStringSubmatch(headline)
		}
		switch {
		case len(comment) > budget || len(report.Details(budget)) > budget || !utf8.ValidString(comment):
			rt.Fatalf("%d bytes for a budget of %d", len(comment), budget)
		case total > 0 && (count == nil || count[1] != fmt.Sprint(total)):
			rt.Fatalf("%d destroys are not counted: %s", total, headline)
		case len(failed) > 0 && !regexp.MustCompile(fmt.Sprintf(`\b%d plans? failed`, len(failed))).MatchString(headline):
			rt.Fatalf("%d failures are not counted: %s", len(failed), headline)
		}
		_, failures, _ := strings.Cut(comment, "❌")
		failures, _, _ = strings.Cut(failures, "| Environment")
		for _, layer := range failed {
			if budget == summarizer.MaxComment && !strings.Contains(failures, "`"+layer) {
				rt.Fatalf("%s is not named as failed:\n%s", layer, comment)
			}
		}
	})
}

var (
	hostileText = rapid.Custom(func(t *rapid.T) string {
		return "z" + strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{
			"`", "```", "|", `\`, "\n", "\n\n", "\r", " ", "<script>", "</details>", "<!--", "@victim", "#7", "GH-7", ":boom:",
			"[x](http://evil.test)",
			"www.evil.test", "*", "_", "~~", "$", "&lt;", "# ", "\x1b[2J", "\u202e", "]", `"`,
		}), 1, 6).Draw(t, "pieces"), "")
	})
	codeElement = regexp.MustCompile(`(?s)<code[ >].*?</code>`)
	ownElement  = regexp.MustCompile(
		`</?(h3|p|ul|li|strong|pre|table|thead|tbody|tr|th|td|details|summary|sub)( style="text-align:right")?>`)
	markupLeft = regexp.MustCompile("<|@victim|#7|GH-7|:boom:|evil|`|\\$|\\*")
)

func TestUsersTextStaysText(t *testing.T) {
	renderer := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	rapid.Check(t, func(rt *rapid.T) {
		text := func() string { return hostileText.Draw(rt, "text") }
		var in summarizer.Input
		layer := text()
		for _, status := range []summarizer.Status{
			summarizer.Planned, summarizer.Planned, summarizer.Failed, summarizer.Skipped,
		} {
			object := func() string { return plantest.Encode(plantest.Object{"v": text(), text(): text()}) }
			address := func(resource string) string { return resource + `["` + text() + `"]` }
			p := read(t, plantest.JSON(change(address("a_b.c"), actions.Draw(rt, "action"), object(), object()).
				With("replace_paths", `[["v"]]`).Set("previous_address", address("a_b.old"))))
			in.Units = append(in.Units, summarizer.Unit{
				ID: text(), Layer: layer, Environment: text(), Status: status, Plan: p, Error: text(), Note: text(),
				Because:    []string{text()},
				Versions:   []summarizer.Version{{Kind: "module", Source: text(), From: text(), To: text()}},
				Extras:     []summarizer.Extra{{Name: text(), Text: text()}},
				Violations: []summarizer.Violation{{Policy: text(), Message: text()}},
			})
		}
		in.Units[3].Layer = text()
		in.Notices = []string{markdown.Code(text()), markdown.Fence(text())}
		in.Environments = []summarizer.Environment{{Name: in.Units[0].Environment, Next: markdown.Code(text())}}
		report := summarizer.Build(in)
		for _, source := range []string{report.Markdown(summarizer.MaxComment), report.Details(summarizer.MaxComment)} {
			var page bytes.Buffer
			if err := renderer.Convert([]byte(source), &page); err != nil {
				rt.Fatal(err)
			}
			outside := codeElement.ReplaceAllString(page.String(), "")
			found := markupLeft.FindString(ownElement.ReplaceAllString(outside, ""))
			if found != "" || strings.Count(outside, "<details>") != strings.Count(outside, "</details>") {
				rt.Fatalf("%q got out:\n%s\n%s", found, source, outside)
			}
		}
		plain := report.FullText(false) + report.Markdown(summarizer.MaxComment)
		if strings.ContainsFunc(plain, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			rt.Fatalf("a control character got out: %q", plain)
		}
	})
}
