package doctor

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace"
	"github.com/terrace/terrace/internal/github"
)

const (
	key          subject = "App"
	permissions  subject = "permissions"
	installation subject = "installed"
	webhooks     subject = "webhooks"
	pages        subject = "pages"

	recentDeliveries = 100
	deliveriesKept   = 72 * time.Hour
)

func (s Settings) gitHub(ctx context.Context) []Finding {
	app, err := s.OpenApp()
	if err != nil {
		return []Finding{key.failed(err, "correct the setting, or name the settings file with --env-file")}
	}
	registration, err := app.Registration(ctx)
	if err != nil {
		return []Finding{key.problem(err.Error(), signInRemedy(err))}
	}
	findings := []Finding{key.ok("GitHub accepts the key of %s (ID %d)", registration.Slug, registration.ID)}
	findings = append(findings, judgePermissions(registration)...)
	if installations, err := app.Installations(ctx); err != nil {
		findings = append(findings, installation.failed(err, tryAgain))
	} else {
		findings = append(findings, judgeInstallations(registration, installations)...)
	}
	findings = append(findings, s.webhooks(ctx, app)...)
	return append(findings, s.requiredChecks(ctx, app, registration.ID)...)
}

const tryAgain = "run the doctor again when GitHub answers"

func signInRemedy(err error) string {
	switch github.Status(err) {
	case http.StatusUnauthorized:
		return "check that TERRACE_APP_KEY_FILE is a present key of the App with TERRACE_APP_ID, " +
			"and that this machine's clock is right"
	case http.StatusNotFound:
		return "check TERRACE_APP_ID, and that TERRACE_GITHUB_API_URL ends in /api/v3 for Enterprise Server"
	}
	return "check TERRACE_GITHUB_API_URL and any proxy; for a private certificate authority, set SSL_CERT_FILE"
}

// lacking lists the permissions of want that have does not cover.
func lacking(have, want map[string]string) (missing []string) {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if have[name] != want[name] && have[name] != "write" {
			missing = append(missing, name+": "+want[name])
		}
	}
	return missing
}

func judgePermissions(app github.Registration) (findings []Finding) {
	const where = ` under "Permissions & events" in the App's settings`
	want := terrace.App()
	if missing := lacking(app.Permissions, want.Permissions); missing != nil {
		remedy := "add that" + where + ", then accept it on each installation"
		findings = append(findings, permissions.problem("the App lacks "+strings.Join(missing, ", "), remedy))
	}
	// Writing checks subscribes an App to their events, whether or not GitHub lists them.
	missing := slices.DeleteFunc(want.Events, func(event string) bool {
		return slices.Contains(app.Events, event) || strings.HasPrefix(event, "check_")
	})
	if len(missing) > 0 {
		text := "the App is not sent " + strings.Join(missing, ", ")
		findings = append(findings, permissions.problem(text, "subscribe to that"+where))
	}
	if findings == nil {
		drift, autoMerge := extra(app, "issues"), extra(app, "contents")
		findings = append(findings,
			permissions.ok("all that Terrace needs; drift reports %s, auto_merge %s", drift, autoMerge))
	}
	want.Permissions["issues"], want.Permissions["contents"] = "write", "write"
	if unused := lacking(want.Permissions, app.Permissions); unused != nil {
		text := "Terrace never uses " + strings.Join(unused, ", ")
		findings = append(findings, permissions.warning(text, "take that away"+where))
	}
	return findings
}

func extra(app github.Registration, permission string) string {
	if app.Permissions[permission] == "write" {
		return "allowed"
	}
	return fmt.Sprintf("would need %q", permission+": write")
}

func judgeInstallations(app github.Registration, installations []github.Installation) (findings []Finding) {
	if len(installations) == 0 {
		return []Finding{installation.problem("nowhere", "install the App at "+app.URL+"/installations/new")}
	}
	for _, in := range installations {
		on := "on " + in.Account.Login
		asked := maps.Clone(app.Permissions)
		if in.Account.Type == "User" {
			delete(asked, "members") // only an organisation can grant it
		}
		switch pending := lacking(in.Permissions, asked); {
		case in.SuspendedAt != "":
			findings = append(findings, installation.problem(on+", but suspended", "unsuspend it at "+in.URL))
		case pending != nil:
			text := on + ", which has not accepted " + strings.Join(pending, ", ")
			findings = append(findings, installation.problem(text, "have an owner accept it at "+in.URL))
		default:
			findings = append(findings, installation.ok("%s", on))
		}
	}
	return findings
}

func (s Settings) webhooks(ctx context.Context, app *github.App) (findings []Finding) {
	address, err := app.WebhookURL(ctx)
	if err != nil && github.Status(err) != http.StatusNotFound {
		return []Finding{webhooks.failed(err, tryAgain)}
	}
	want := strings.TrimRight(s.PublicURL, "/") + "/webhook"
	if address == "" {
		remedy := "in the App's settings, make the webhook active and send it to this server's " + want
		return []Finding{webhooks.problem("the App has no webhook address", remedy)}
	}
	if s.PublicURL != "" && address != want {
		remedy := "change the App's webhook URL, unless that address forwards here"
		findings = append(findings, webhooks.warning("they go to "+address+", not to "+want, remedy))
	}
	deliveries, err := app.Deliveries(ctx, time.Now().Add(-deliveriesKept), recentDeliveries)
	if err != nil {
		return append(findings, webhooks.failed(err, tryAgain))
	}
	return append(findings, judgeDeliveries(address, deliveries))
}

// judgeDeliveries takes them newest first.
func judgeDeliveries(address string, deliveries []github.Delivery) Finding {
	if len(deliveries) == 0 {
		remedy := "comment /help on a pull request, then run the doctor again"
		return webhooks.warning("GitHub has sent none in three days", remedy)
	}
	if last := deliveries[0]; !last.OK() {
		text := fmt.Sprintf("the last one, at %s, failed: %s", last.At.UTC().Format("2006-01-02 15:04 UTC"), last.Status)
		return webhooks.problem(text, deliveryRemedy(address, last.Code))
	}
	arrived := map[string]bool{}
	for _, d := range deliveries {
		arrived[d.GUID] = arrived[d.GUID] || d.OK()
	}
	total := len(arrived)
	if maps.DeleteFunc(arrived, func(_ string, ok bool) bool { return ok }); len(arrived) > 0 {
		return webhooks.warning(fmt.Sprintf("%d of the last %d have not arrived", len(arrived), total),
			`a running server asks for them again within minutes; if they stay, read "Advanced" in the App's settings`)
	}
	return webhooks.ok("the last %d arrived at %s", total, address)
}

func deliveryRemedy(address string, code int) string {
	switch code {
	case http.StatusUnauthorized:
		return "give TERRACE_WEBHOOK_SECRET and the App's webhook secret the same value, and restart the server"
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return "make " + address + " lead to the server's /webhook"
	case http.StatusRequestEntityTooLarge:
		return "let the proxy in front of Terrace pass bodies of up to 25 MB"
	case http.StatusServiceUnavailable:
		return "check that the server runs and can write to Redis: its log has the cause"
	}
	return `start "terrace serve", and check that GitHub can reach ` + address +
		" with a valid certificate and no redirect"
}

func (s Settings) pages(context.Context) []Finding {
	if s.PublicURL == "" || s.ClientID == "" || s.ClientSecret == "" {
		remedy := "set TERRACE_PUBLIC_URL, TERRACE_CLIENT_ID and TERRACE_CLIENT_SECRET"
		return []Finding{pages.warning("off, so comments link to no full diffs or logs", remedy)}
	}
	return []Finding{pages.ok("on; the App's callback URL must be %s/login/callback", strings.TrimRight(s.PublicURL, "/"))}
}
