package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/english"
	"github.com/terrace/terrace/internal/storage/record"
)

// Audit is a page of a repository's audit trail, newest first.
type Audit struct {
	Href  string // of the repository
	Query Query
	Rows  []AuditRow
	Pager Pager
	Read  int // how many entries were searched, if there may be older ones
}

// AuditRow is an entry with the words that the page adds to it.
type AuditRow struct {
	record.Entry
	When, What, Approval, Why string
}

func newAuditRow(e record.Entry) AuditRow {
	row := AuditRow{Entry: e, When: e.At.UTC().Format(time.DateTime), What: e.Action}
	if e.Emergency {
		row.What += " --emergency"
	}
	if len(e.Approvers) > 0 {
		row.Approval = "approved by " + english.List(e.Approvers)
	}
	if e.Reason != "" {
		row.Why = "Why: " + e.Reason
	}
	return row
}

// text is what the row shows. It has the rest of the commit only for a search that names the commit.
func (r AuditRow) text(search string) string {
	commit := short(r.Commit)
	if strings.Contains(strings.ToLower(search), commit) {
		commit = r.Commit
	}
	words := []string{r.When, commit, r.Who, r.What, r.Unit, r.Approval, r.Detail, r.Why}
	if r.Pull != 0 {
		words = append(words, fmt.Sprint("#", r.Pull))
	}
	return strings.Join(words, " ")
}

// NewAudit searches entries, which come oldest first.
func NewAudit(href string, entries []record.Entry, q Query) Audit {
	matches, audit := q.hasWords(), Audit{Href: href, Query: q}
	var found []AuditRow
	for _, e := range slices.Backward(entries) {
		if row := newAuditRow(e); matches(row.text(q.Search())) {
			found = append(found, row)
		}
	}
	audit.Rows, audit.Pager = paginate(found, itemsPerPage, q)
	return audit
}
