// Package setup registers Terrace's GitHub App through the manifest flow, and saves what GitHub hands out.
package setup

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/terrace/terrace"
	"github.com/terrace/terrace/internal/github"
)

const maxName = 34 // GitHub's limit, in characters

// Options is what the operator asks for.
type Options struct {
	PublicURL string // where GitHub and people reach `terrace serve`
	GitHub    string // where people browse GitHub
	Org       string // "" registers the App on the personal account
	Name      string
	Drift     bool
	AutoMerge bool
	Dir       string // for the key and the settings
}

// Plan is Options, checked and worked out.
type Plan struct {
	Manifest          terrace.Manifest
	PublicURL, APIURL string
	FormURL           string // where the browser posts the manifest
	Dir               string
}

var accountName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*$`)

// Prepare refuses whatever would otherwise fail only after GitHub has made the App.
func Prepare(o Options) (Plan, error) {
	apiURL, err := github.APIURL(o.GitHub)
	if err != nil {
		return Plan{}, fmt.Errorf("--github: %w", err)
	}
	web, err := github.WebURL(apiURL)
	if err != nil {
		return Plan{}, fmt.Errorf("--github: %w", err)
	}
	public, err := parsePublicURL(o.PublicURL, web)
	if err != nil {
		return Plan{}, fmt.Errorf("--url: %w", err)
	}
	plan := Plan{PublicURL: public.String(), APIURL: apiURL, FormURL: web + "/settings/apps/new"}
	org := strings.TrimPrefix(o.Org, "@")
	if org != "" {
		if !accountName.MatchString(org) {
			return Plan{}, fmt.Errorf("--org: %q is not an organisation's login; give the name in its address, such as acme",
				o.Org)
		}
		plan.FormURL = web + "/organizations/" + org + "/settings/apps/new"
	}
	if len([]rune(o.Name)) > maxName {
		return Plan{}, fmt.Errorf("--name: GitHub allows %d characters at most", maxName)
	}
	plan.Manifest = manifest(o, plan.PublicURL, cmp.Or(org, public.Hostname()))
	plan.Dir, err = prepareDir(o.Dir)
	return plan, err
}

func manifest(o Options, publicURL, owner string) terrace.Manifest {
	m := terrace.App()
	// App names are unique on a GitHub, so the plain one would be taken.
	name := []rune(cmp.Or(o.Name, m.Name+" for "+owner))
	m.Name = string(name[:min(len(name), maxName)])
	m.Hook.URL, m.CallbackURLs = publicURL+"/webhook", []string{publicURL + "/login/callback"}
	if o.Drift {
		m.Permissions["issues"] = "write"
	}
	if o.AutoMerge {
		m.Permissions["contents"] = "write"
	}
	return m
}

func parsePublicURL(text, web string) (*url.URL, error) {
	address := strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(text), "/"), "/webhook")
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	public, err := url.Parse(address)
	if err != nil || public.Hostname() == "" || public.Scheme != "https" && public.Scheme != "http" ||
		public.User != nil || strings.ContainsAny(address, "?#") {
		return nil, fmt.Errorf("%q is not a plain web address, such as https://terrace.example.com", text)
	}
	if hub, err := url.Parse(web); err == nil && isLoopback(public) && !isLoopback(hub) {
		return nil, fmt.Errorf("GitHub cannot send webhooks to %s; give an address that it can reach, such as a tunnel's",
			public.Host)
	}
	return public, nil
}

func isLoopback(u *url.URL) bool {
	return strings.EqualFold(u.Hostname(), "localhost") || net.ParseIP(u.Hostname()).IsLoopback()
}
