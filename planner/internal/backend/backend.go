// Package backend works out which state a backend's settings name.
package backend

import (
	"cmp"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/planner/internal/eval"
)

// The backend types that are treated specially.
const (
	Local = "local"
	Cloud = "cloud"
)

// DefaultWorkspace is the workspace of a unit that names none.
const DefaultWorkspace = "default"

// Settings are a backend's arguments, with nested ones as "workspaces.name". Values may have holes.
type Settings map[string]string

// An Address is where a state is kept. Its parts may have holes.
type Address struct{ Type, Store, Key string }

// Known reports whether the address names exactly one state.
func (a Address) Known() bool { return a.Type != "" && eval.Exact(a.Store+a.Key) }

func (a Address) String() string {
	return a.Type + "://" + strings.ReplaceAll(a.Store+"/"+a.Key, eval.Hole, "*")
}

type kind struct {
	required []string // settings without which the state is unknown
	key      string   // the setting that tells one root's state from another's
	locate   func(s Settings, workspace string) (store, key string)
}

var kinds = map[string]kind{
	"s3": {[]string{"bucket", "key"}, "key", func(s Settings, workspace string) (string, string) {
		store := s["bucket"]
		host := hostOf(cmp.Or(s["endpoints.s3"], s["endpoint"]))
		if host != "" && !strings.HasSuffix(host, ".amazonaws.com") {
			store += "@" + host
		}
		return store, prefixed(s, "workspace_key_prefix", "env:", workspace, s["key"])
	}},
	"oci": {[]string{"namespace", "bucket"}, "key", func(s Settings, workspace string) (string, string) {
		key := cmp.Or(s["key"], "terraform.tfstate")
		return s["namespace"] + "/" + s["bucket"], prefixed(s, "workspace_key_prefix", "tf-state-env", workspace, key)
	}},
	"gcs": {[]string{"bucket"}, "prefix", func(s Settings, workspace string) (string, string) {
		return s["bucket"], path.Join(strings.TrimLeft(s["prefix"], "/"), cmp.Or(workspace, DefaultWorkspace)+".tfstate")
	}},
	"azurerm": {[]string{"storage_account_name", "container_name", "key"}, "key", locateAzure},
	"oss": {[]string{"bucket"}, "key", func(s Settings, workspace string) (string, string) {
		return s["bucket"], path.Join(cmp.Or(s["prefix"], "env:"), workspace, cmp.Or(s["key"], "terraform.tfstate"))
	}},
	"cos": {[]string{"bucket"}, "key", func(s Settings, workspace string) (string, string) {
		return s["bucket"], path.Join(s["prefix"], workspace, cmp.Or(s["key"], "terraform.tfstate"))
	}},
	"consul": {[]string{"path"}, "path", func(s Settings, workspace string) (string, string) {
		return hostOf(s["address"]), suffixed(s["path"], "-env:", workspace)
	}},
	"kubernetes": {[]string{"secret_suffix"}, "secret_suffix", func(s Settings, workspace string) (string, string) {
		return path.Join(cmp.Or(hostOf(s["host"]), s["config_context"]), cmp.Or(s["namespace"], "default")),
			"tfstate-" + cmp.Or(workspace, DefaultWorkspace) + "-" + s["secret_suffix"]
	}},
	"pg": {nil, "schema_name", func(s Settings, workspace string) (string, string) {
		schema := cmp.Or(s["schema_name"], "terraform_remote_state")
		return database(s["conn_str"]), path.Join(schema, s["table_name"], cmp.Or(workspace, DefaultWorkspace))
	}},
	"http": {[]string{"address"}, "address", func(s Settings, _ string) (string, string) {
		return splitURL(s["address"])
	}},
	"remote": {[]string{"organization"}, "workspaces.name", locateRemote},
	Cloud:    {[]string{"organization"}, "workspaces.name", locateRemote},
}

func locateAzure(s Settings, workspace string) (string, string) {
	return s["storage_account_name"] + "/" + s["container_name"], suffixed(s["key"], "env:", workspace)
}

func locateRemote(s Settings, workspace string) (string, string) {
	return cmp.Or(s["hostname"], "app.terraform.io") + "/" + s["organization"],
		cmp.Or(s["workspaces.name"], s["workspaces.prefix"]+cmp.Or(workspace, eval.Hole))
}

func prefixed(s Settings, setting, usual, workspace, key string) string {
	if workspace == "" {
		return key
	}
	if prefix, ok := s[setting]; ok {
		usual = prefix
	}
	return path.Join(usual, workspace, key)
}

func suffixed(key, separator, workspace string) string {
	if workspace == "" {
		return key
	}
	return key + separator + workspace
}

var (
	urlParts = regexp.MustCompile(`(?s)^(?:[a-zA-Z0-9+]+://)?(?:[^/]*@)?([^/?#]*)/?([^?#]*)\??([^#]*)`)
	secret   = regexp.MustCompile(`(?i)token|secret|pass|sig|auth|cred|api.?key|access.?key|^(key|code|user|username)$`)
	dsnPart  = regexp.MustCompile(`\b(?:host|port|dbname)=\S+`)
)

// splitURL returns a URL's host and the rest of it, without anything that may be a credential.
func splitURL(address string) (host, rest string) {
	parts := urlParts.FindStringSubmatch(address)
	host = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(parts[1]), ":443"), ":80")
	query, _ := url.ParseQuery(parts[3])
	for name := range query {
		if secret.MatchString(name) {
			query.Del(name)
		}
	}
	rest = strings.TrimSuffix(parts[2], "/")
	if len(query) > 0 {
		rest += "?" + strings.ReplaceAll(query.Encode(), "%00", eval.Hole)
	}
	if strings.HasSuffix(host, eval.Hole) && rest == "" {
		rest = eval.Hole
	}
	return host, rest
}

func hostOf(address string) string {
	host, _ := splitURL(address)
	return host
}

func database(connection string) string {
	if !strings.Contains(connection, "://") && eval.Exact(connection) {
		return strings.Join(slices.Sorted(slices.Values(dsnPart.FindAllString(connection, -1))), ",")
	}
	host, rest := splitURL(connection)
	name, _, _ := strings.Cut(rest, "?")
	return host + "/" + name
}

// placeholder is what a scaffold or a pipeline is meant to replace.
var placeholder = regexp.MustCompile(`\{\{.*?\}\}|<[\w -]+>|\$\{?[A-Za-z_]\w*\}?|\$\(\w+\)|#\{?\w+\}?#|` +
	`__[A-Z_]+__|%[A-Z_]{3,}%|(?i:\b(update|replace|change|fill)[_-]?me\b)|\b(YOUR|UPDATE|REPLACE)[_-][A-Z_-]+`)

// HasPlaceholder reports whether a setting is still to be filled in.
func HasPlaceholder(value string) bool { return placeholder.MatchString(value) }

// Locate returns the address of a workspace's state, and the settings that are missing for it to be known.
func Locate(typ string, settings Settings, workspace string) (address Address, missing []string) {
	k, ok := kinds[typ]
	if !ok {
		return Address{}, nil
	}
	filled := Settings{}
	for name, value := range settings {
		if name == k.key || slices.Contains(k.required, name) {
			value = placeholder.ReplaceAllString(value, eval.Hole)
		}
		filled[name] = value
	}
	for _, name := range k.required {
		filled[name] = cmp.Or(filled[name], eval.Hole)
	}
	for _, name := range append(slices.Clip(k.required), k.key) {
		if !eval.Exact(filled[name]) && !slices.Contains(missing, name) {
			missing = append(missing, name)
		}
	}
	if workspace == DefaultWorkspace {
		workspace = ""
	}
	if address.Type = typ; typ == "remote" {
		address.Type = Cloud
	}
	address.Store, address.Key = k.locate(filled, workspace)
	return address, missing
}

// LocalAddress is the address of a state file, by its path from the repository's root.
func LocalAddress(file string) Address { return Address{Type: Local, Key: path.Clean(file)} }

var credentials = regexp.MustCompile(`//[^/]*@|(?i:[?&][^=&]*(` + secret.String() + `|key|code|user)[^=&]*=[^&]*)`)

// Identity returns the arguments by which a terraform_remote_state names a state, with holes for credentials.
func Identity(typ string, settings Settings, workspace string) map[string]string {
	arguments := map[string]string{"workspace": workspace}
	address, _ := Locate(typ, settings, workspace)
	for name, value := range settings {
		changed := maps.Clone(settings)
		changed[name] = "other"
		// A connection string can hold a password in too many ways.
		if other, _ := Locate(typ, changed, workspace); name != "conn_str" && (Locates(typ, name) || other != address) {
			arguments["config."+name] = credentials.ReplaceAllString(value, eval.Hole)
		}
	}
	return arguments
}

// Supported reports whether Locate knows a type of backend.
func Supported(typ string) bool { return kinds[typ].locate != nil }

// KeySetting is the setting that tells one root's state from another's in the same store.
func KeySetting(typ string) string { return kinds[typ].key }

// Locates reports whether a setting helps a type of backend to find its state.
func Locates(typ, setting string) bool {
	return setting == kinds[typ].key || slices.Contains(kinds[typ].required, setting)
}

var (
	identifying = strings.Fields(`bucket key prefix storage_account_name container_name address path secret_suffix
		conn_str schema_name organization workspaces dynamodb_table workspace_key_prefix`)
	others = regexp.MustCompile(`^(region|profile|encrypt|acl|kms_key_id|role_arn|assume_role.*|session_name|` +
		`external_id|endpoints?|.*_endpoint|skip_.*|use_.*|force_path_style|shared_.*|allowed_account_ids|` +
		`access_key|secret_key|max_retries|resource_group_name|subscription_id|tenant_id|client_.*|sas_token|` +
		`snapshot|environment|credentials|impersonate_.*|.*encryption_key|(un)?lock_.*|update_method|retry_.*|` +
		`username|password|scheme|gzip|lock|namespace|config_.*|hostname|token)$`)
)

// AreSettings reports whether most, and whether all, of a file's keys are backend settings.
// Both are false unless some key identifies a state.
func AreSettings(keys []string) (most, all bool) {
	identified, known := false, 0
	for _, key := range keys {
		key, _, _ = strings.Cut(key, ".")
		identifies := slices.Contains(identifying, key)
		if identified = identified || identifies; identifies || others.MatchString(key) {
			known++
		}
	}
	return identified && 2*known > len(keys), identified && known == len(keys)
}
