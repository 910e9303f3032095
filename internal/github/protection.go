package github

import (
	"context"
	"net/http"
)

// RequiredCheck is a check without which a branch takes no merge.
type RequiredCheck struct {
	Name string
	App  int64 // the only App that can satisfy it; 0 if anyone with write access can
}

// RequiredChecks gathers a branch's required checks from rulesets and from classic protection.
func (r *Repo) RequiredChecks(ctx context.Context, branch string) ([]RequiredCheck, error) {
	type check struct {
		Context     string
		App         int64 `json:"app_id"`
		Integration int64 `json:"integration_id"`
	}
	type rule struct {
		Parameters struct {
			Checks []check `json:"required_status_checks"`
		}
	}
	// The branch shows its protection to readers; the protection endpoint would need "administration".
	var classic struct {
		Protection struct {
			Required struct{ Checks []check } `json:"required_status_checks"`
		}
	}
	if err := r.api.do(ctx, http.MethodGet, r.path("/branches/%s", escapeBranch(branch)), nil, &classic); err != nil {
		return nil, err
	}
	rules, err := list[rule](ctx, r.api, r.path("/rules/branches/%s", escapeBranch(branch)), "")
	// Rulesets are absent from older Enterprise Servers (404) and from private repositories on free plans (403).
	if err != nil && Status(err) != http.StatusNotFound && Status(err) != http.StatusForbidden {
		return nil, err
	}
	checks := classic.Protection.Required.Checks
	for _, rule := range rules {
		checks = append(checks, rule.Parameters.Checks...)
	}
	return convert(checks, func(c check) RequiredCheck { return RequiredCheck{c.Context, max(c.App, c.Integration, 0)} }),
		nil
}
