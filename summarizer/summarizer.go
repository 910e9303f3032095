// Package summarizer turns many Terraform plans into one report that a person can review in a minute.
//
// Read masks a plan on the machine that made it. Build groups, ranks and compares many such summaries
// into a Report, which renders as a pull request comment, a check's page, terminal text or JSON.
// Nothing here does I/O, and the same input gives the same bytes.
package summarizer

import (
	"github.com/terrace/terrace/summarizer/plan"
)

type (
	// Plan is what one unit's plan would do, without its secrets.
	Plan = plan.Plan
	// Counts counts managed resources by what happens to them.
	Counts = plan.Counts
)

// Read summarises the output of `terraform show -json`. Only plans read with the same key can be compared.
func Read(planJSON, key []byte) (*Plan, error) { return plan.Read(planJSON, key) }

// Secrets lists the values that a plan marks as sensitive, for Scrub.
func Secrets(planJSON []byte) []string { return plan.Secrets(planJSON) }

// Scrub hides secrets in an error or a log.
func Scrub(text string, secrets []string) string { return plan.Scrub(text, secrets) }
