package summarizer_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/summarizer"
	"github.com/terrace/terrace/summarizer/internal/plantest"
)

// tells checks that the comment has these texts in this order, and none of those that start with "not: ".
func tells(t *testing.T, units []summarizer.Unit, texts ...string) {
	t.Helper()
	comment := summarizer.Build(summarizer.Input{Units: units}).Markdown(summarizer.MaxComment)
	rest := comment
	for _, text := range texts {
		unwanted, negated := strings.CutPrefix(text, "not: ")
		_, after, found := strings.Cut(rest, text)
		if negated && strings.Contains(comment, unwanted) || !negated && !found {
			t.Fatalf("%q does not hold of:\n%s", text, comment)
		}
		if !negated {
			rest = after
		}
	}
}

func TestChangesAreGroupedOnlyIfTheyAreTheSame(t *testing.T) {
	lists := rapid.SliceOfN(rapid.SampledFrom([]any{"allow", "deny", "", plantest.Object{}}), 0, 3)
	rapid.Check(t, func(rt *rapid.T) {
		before := plantest.Encode(plantest.Object{"rules": lists.Draw(rt, "before")})
		var units []summarizer.Unit
		var afters []string
		for _, layer := range []string{"a", "b"} {
			after := plantest.Encode(plantest.Object{"rules": lists.Draw(rt, "after")})
			units = append(units, planned(t, layer+"@prod", change("a_b.c", "update", before, after)))
			afters = append(afters, after)
		}
		comment := summarizer.Build(summarizer.Input{Units: units}).Markdown(summarizer.MaxComment)
		if strings.Contains(comment, "The same change") != (afters[0] == afters[1]) {
			rt.Fatalf("%s to %s:\n%s", before, afters, comment)
		}
	})
}

func TestTheCommentSaysWhatItCuts(t *testing.T) {
	long := plantest.Encode(plantest.Object{"v": strings.Repeat("long ", 500), "tags": plantest.Object{}, "n": 2})
	tells(t, []summarizer.Unit{planned(t, "app@prod", change("a_b.c", "update", `{"n": 1}`, long))},
		"Cut to fit: 1 long value", "1 empty value")
	var many []plantest.Resource
	for i := range 30 {
		many = append(many, change(fmt.Sprintf("a_t%d.x", i), "update", "{}", fmt.Sprintf(`{"k%d": 1}`, i)))
	}
	tells(t, []summarizer.Unit{planned(t, "app@prod", many...)}, "no room for the diff", "a_t29.x", "Cut to fit: 10 diffs")
}

func TestAReplacementComesAfterItsCause(t *testing.T) {
	replaced := func(address, before, after, unknown, forced string) plantest.Resource {
		return change(address, "delete,create", before, after).With("after_unknown", unknown).With("replace_paths", forced)
	}
	tells(t, []summarizer.Unit{planned(t, "app@prod",
		replaced("aws_db_instance.main", `{"id": "db", "group": "g-1", "storage_encrypted": true}`,
			`{"storage_encrypted": false}`, `{"id": true, "group": true}`, `[["group"], ["storage_encrypted"]]`),
		replaced("aws_default_acl.a", `{"id": "g-1", "acl": "g-1"}`, `{}`, `{"id": true, "acl": true}`, `[["acl"]]`),
		replaced("aws_vpc.main", `{"id": "v", "acl": "g-1", "cidr_block": "a"}`, `{"cidr_block": "b"}`,
			`{"id": true, "acl": true}`, `[["cidr_block"]]`))},
		"`aws_vpc.main` is destroyed, then created. Forced by `cidr_block: \"a\" → \"b\"`",
		"`aws_db_instance.main`", "**switches encryption off**. Forced by `group` and `storage_encrypted: true → false`",
		"`aws_default_acl.a`", "as `aws_vpc.main` is replaced", "not: ```")
}

func TestWhatWasDoneByHandIsHeadlined(t *testing.T) {
	const closed, rule = `{"id": "sg", "ingress": []}`, `"cidr_blocks": ["0.0.0.0/0"], "from_port": 22, "to_port": 22`
	const open = `{"id": "sg", "ingress": [{` + rule + `}]}`
	drifted := func(drift plantest.Resource, changes ...plantest.Resource) []summarizer.Unit {
		document := plantest.Document(plantest.Object{"resource_drift": []plantest.Resource{drift}}, changes...)
		return []summarizer.Unit{unit("app@prod", summarizer.Planned, read(t, document))}
	}
	opened := change("aws_security_group.a", "update", closed, open)
	kept := change("aws_security_group.a", "no-op", open, open)
	tells(t, drifted(opened, kept), "Access widened outside Terraform", "on port 22", "0.0.0.0/0", "does not undo")
	tells(t, drifted(opened, change("aws_security_group.a", "update", open, closed)), "on port 22", "Applying undoes this")
	both := strings.Replace(open, "}]", "}, {"+strings.ReplaceAll(rule, "22", "3389")+"}]", 1)
	tells(t, drifted(change("aws_security_group.a", "update", closed, both),
		change("aws_security_group.a", "update", both, open)), "on ports 22 and 3389", "does not undo")
	managed := `{"type": "ingress", "security_group_id": "sg", ` + rule + `}`
	tells(t, drifted(opened, kept, change("aws_security_group_rule.a", "no-op", managed, managed)),
		"No changes", "not: outside")
	const table = "aws_dynamodb_table.a"
	tells(t, drifted(change(table, "delete", "{}", ""), change(table, "create", "", "{}")),
		"### 1 database deleted outside Terraform", "its data is lost", "a new, empty one")
}

func TestADestroyOfWhatAnotherLayerImports(t *testing.T) {
	const bucket = `{"id": "CANARY"}`
	imports := change("aws_s3_bucket.new", "no-op", bucket, bucket).With("importing", bucket)
	destroys := change("aws_s3_bucket.old[0]", "delete", bucket, "")
	updates := change("a_b.c", "update", "{}", "{}")
	tells(t, []summarizer.Unit{planned(t, "old@prod", destroys), planned(t, "new@prod", imports, updates)},
		"also imported**, by `new@prod`", "add this to `old`", "removed {\n  from = aws_s3_bucket.old\n", "destroy = false",
		"~1,\u00a01\u00a0import", "not: CANARY")
	tells(t, []summarizer.Unit{
		planned(t, "old@prod", destroys.Set("action_reason", "delete_because_count_index")), planned(t, "new@prod", imports),
	}, "from = aws_s3_bucket.old[0]\n  to   = aws_s3_bucket.old_released_1", "from = aws_s3_bucket.old_released_1")
	tells(t, []summarizer.Unit{planned(t, "old@prod", destroys), planned(t, "new@dev", imports)}, "not: removed {")
}

func TestAnEphemeralResourceIsNoChange(t *testing.T) {
	opened := change("ephemeral.random_password.a", "open", "", "").Set("mode", "ephemeral")
	tells(t, []summarizer.Unit{planned(t, "app@prod", opened)}, "### No changes")
}

func TestAPipeIsEscapedOnlyInATable(t *testing.T) {
	tells(t, []summarizer.Unit{planned(t, "a|b@prod", change("a_b.c", "delete", "{}", "")),
		planned(t, "c@prod", change("a_b.c", "update", "{}", `{"a": 1}`))}, "🟠 `a|b`", "| `a\\|b` |")
}

func TestARepositorysOwnRuleSeesAChangeOfOrder(t *testing.T) {
	in := summarizer.Input{
		Units: []summarizer.Unit{planned(t, "app@prod", change("a_b.c", "update", `{"r": [1, 2]}`, `{"r": [2, 1]}`))},
		Risks: []config.Risk{{Kind: "access", Types: []string{"a_b"}, Attributes: []string{"r"}}},
	}
	says(t, comment(in), "widens access", "order changes")
}

func TestAnEmptyObjectIsAChoice(t *testing.T) {
	tells(t, []summarizer.Unit{planned(t, "app@prod", change("a_b.c", "update",
		`{"n": 1, "rule": [{"allow": null, "block": {}, "tags": null}], "v": ""}`,
		`{"n": 2, "rule": [{"allow": {}, "block": null, "tags": {}}], "v": []}`))},
		"+   rule.allow: {}", "-   rule.block: {}", `v: "" → []`, "not: tags")
}

func TestAPolicyKnownOnlyAfterApply(t *testing.T) {
	unknown := change("aws_iam_policy.a", "update", `{"n": 1, "policy": "{}"}`, `{"n": 2}`).
		With("after_unknown", `{"policy": true}`)
	document := change("data.aws_iam_policy_document.a", "read", "", `{"statement": [{"actions": ["iam:*"]}]}`)
	known := change("aws_iam_policy.a", "update", `{"n": 1}`, `{"n": 2}`)
	tells(t, []summarizer.Unit{planned(t, "a@prod", unknown, document)}, "known after apply: policy", "iam:*")
	denies := document.With("after", `{"statement": [{"actions": ["iam:*"], "effect": "Deny"}]}`)
	tells(t, []summarizer.Unit{planned(t, "a@prod", unknown, denies)}, "not: iam:*")
	tells(t, []summarizer.Unit{planned(t, "a@prod", known, document)}, "not: iam:*")
	tells(t, []summarizer.Unit{planned(t, "a@prod", unknown), planned(t, "b@prod", known)}, "not: The same change")
}
