package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/internal/github"
)

const (
	checks subject = "checks"

	maxRepositories = 25
)

var checkNames = []string{deploy.PlanCheck, deploy.ApplyCheck}

func (s Settings) requiredChecks(ctx context.Context, app *github.App, appID int64) (findings []Finding) {
	repos, err := app.Repositories(ctx)
	if err != nil {
		findings = append(findings, checks.failed(err, tryAgain))
	}
	if len(s.Repositories) > 0 {
		all := repos
		repos = nil
		for _, name := range s.Repositories {
			if i := slices.IndexFunc(all, func(id github.RepoID) bool { return strings.EqualFold(id.String(), name) }); i >= 0 {
				repos = append(repos, all[i])
			} else {
				remedy := "write it as OWNER/NAME, and add it to the App's installation"
				findings = append(findings, checks.problem("the App cannot see "+name, remedy))
			}
		}
	} else if len(repos) > maxRepositories {
		text := fmt.Sprintf("looking at only %d of %d repositories", maxRepositories, len(repos))
		findings = append(findings, checks.warning(text, "name others: terrace doctor OWNER/NAME…"))
		repos = repos[:maxRepositories]
	}
	for _, id := range repos {
		findings = append(findings, examineBranch(ctx, app.Repo(id), appID))
	}
	return findings
}

func examineBranch(ctx context.Context, repo *github.Repo, appID int64) Finding {
	info, err := repo.Info(ctx)
	if err != nil {
		return checks.failed(err, tryAgain)
	}
	required, err := repo.RequiredChecks(ctx, info.DefaultBranch)
	if err != nil {
		return checks.failed(err, "push a first commit to "+repo.ID().String()+" if it is empty")
	}
	return judgeRequired(repo.ID().String()+" "+info.DefaultBranch, info.HTMLURL+"/settings/rules", required, appID)
}

func judgeRequired(branch, settingsURL string, required []github.RequiredCheck, appID int64) Finding {
	var missing, unpinned, foreign []string
	for _, name := range checkNames {
		isForeign := func(r github.RequiredCheck) bool { return r.Name == name && r.App != 0 && r.App != appID }
		switch {
		case slices.ContainsFunc(required, isForeign):
			foreign = append(foreign, name)
		case slices.Contains(required, github.RequiredCheck{Name: name, App: appID}):
		case slices.Contains(required, github.RequiredCheck{Name: name}):
			unpinned = append(unpinned, name)
		default:
			missing = append(missing, name)
		}
	}
	pin := "choose this App as the check's source, at " + settingsURL + " or in the branch's protection"
	switch {
	case missing != nil:
		text := branch + " does not require " + strings.Join(missing, " and ") + ", so unapplied changes can be merged"
		return checks.problem(text, "require both checks, with this App as their source, at "+settingsURL+
			"\n  (GitHub offers a check once it has passed on a pull request in the last week)")
	case foreign != nil:
		return checks.problem(branch+" waits for "+strings.Join(foreign, " and ")+" from another App", pin)
	case unpinned != nil:
		return checks.warning(branch+" takes "+strings.Join(unpinned, " and ")+" from anyone with write access", pin)
	}
	return checks.ok("%s requires both, from this App", branch)
}
