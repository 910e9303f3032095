package plan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/terrace/terrace/summarizer/diff"
)

// MaxSize is the most bytes of plan JSON that Read accepts.
const MaxSize = 512 << 20

// ErrTooLarge is the refusal of a plan beyond MaxSize.
var ErrTooLarge = fmt.Errorf("the plan is over the limit of %d MB; split the layer", MaxSize>>20)

// document is the part of plan JSON that matters here. terraform-json's Plan is not used: it drops
// `errored`, takes a state for an empty plan, and decodes every value of the state and the configuration.
type document struct {
	FormatVersion string            `json:"format_version"`
	Errored       bool              `json:"errored"`
	Complete      *bool             `json:"complete"`
	Changes       []*resource       `json:"resource_changes"`
	Drift         []*resource       `json:"resource_drift"`
	Outputs       map[string]change `json:"output_changes"`
	Invocations   []invocation      `json:"action_invocations"`
	Deferred      []struct {
		Reason   string    `json:"reason"`
		Resource *resource `json:"resource_change"`
	} `json:"deferred_changes"`
	Relevant []struct {
		Resource  string     `json:"resource"`
		Attribute diff.Value `json:"attribute"` // a path; an empty one is the whole resource
	} `json:"relevant_attributes"`
	Checks []struct {
		checkResult
		Instances []checkResult `json:"instances"`
	} `json:"checks"`
	Variables map[string]struct {
		Value diff.Value `json:"value"`
	} `json:"variables"`
	Configuration struct {
		Root struct {
			Variables map[string]struct {
				Default   diff.Value `json:"default"`
				Sensitive bool       `json:"sensitive"`
			} `json:"variables"`
		} `json:"root_module"`
	} `json:"configuration"`
	Prior struct {
		Values stateValues `json:"values"`
	} `json:"prior_state"`

	// These tell a plan from what is mistaken for one.
	Planned *struct{} `json:"planned_values"`
	Values  *struct{} `json:"values"`
	Lineage *string   `json:"lineage"`
}

type resource struct {
	Address  string `json:"address"`
	Previous string `json:"previous_address"`
	Module   string `json:"module_address"`
	Mode     string `json:"mode"`
	Type     string `json:"type"`
	Name     string `json:"name"`
	Provider string `json:"provider_name"`
	Deposed  string `json:"deposed"`
	Reason   string `json:"action_reason"`
	Change   change `json:"change"`
	deferred bool
}

// change holds values with their marks applied, so that the masks need not be kept.
type change struct {
	action        Action
	before, after diff.Value
	unmasked      bool
	sensitive     bool       // wholly, afterwards
	marks         []byte     // the masks' content: a value that only becomes sensitive is a change too
	importing     diff.Value // can hold a secret, and has no mask
	replacePaths  diff.Value
}

type rawChange struct {
	Actions         []string   `json:"actions"`
	Before          diff.Value `json:"before"`
	After           diff.Value `json:"after"`
	AfterUnknown    diff.Value `json:"after_unknown"`
	BeforeSensitive diff.Value `json:"before_sensitive"`
	AfterSensitive  diff.Value `json:"after_sensitive"`
	Importing       diff.Value `json:"importing"`
	ReplacePaths    diff.Value `json:"replace_paths"`
}

func (c *change) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var raw rawChange
	err := json.UnmarshalDecode(dec, &raw)
	*c = raw.marked()
	return err
}

func (raw rawChange) marked() change {
	c := change{
		action: Action(strings.Join(raw.Actions, ",")), before: raw.Before, after: raw.After,
		importing: raw.Importing, replacePaths: raw.ReplacePaths, sensitive: raw.AfterSensitive.Text == "true",
		unmasked: raw.Before.Kind != diff.Null && raw.BeforeSensitive.Kind == diff.Null ||
			raw.After.Kind != diff.Null && raw.AfterSensitive.Kind == diff.Null,
	}
	c.after.MarkUnknown(raw.AfterUnknown)
	for _, mask := range []diff.Value{raw.BeforeSensitive, raw.AfterSensitive} {
		c.before.MarkSecret(mask)
		c.after.MarkSecret(mask)
	}
	if c.before.Any(diff.IsSecret) || c.after.Any(diff.IsSecret) {
		c.marks = raw.AfterSensitive.Append(raw.BeforeSensitive.Append(nil))
	}
	return c
}

type invocation struct {
	Address   string     `json:"address"`
	Type      string     `json:"type"`
	Name      string     `json:"name"`
	Provider  string     `json:"provider_name"`
	Config    diff.Value `json:"config_values"`
	Sensitive diff.Value `json:"config_sensitive"`
	Unknown   diff.Value `json:"config_unknown"`
	Trigger   diff.Value `json:"lifecycle_action_trigger"`
}

// resource presents the invocation as a change. Its trigger takes the place of the prior object, so that it is sealed.
func (i invocation) resource() *resource {
	raw := rawChange{
		Actions: []string{string(Invoke)}, After: i.Config, AfterUnknown: i.Unknown, AfterSensitive: i.Sensitive,
	}
	r := &resource{Address: i.Address, Type: i.Type, Name: i.Name, Provider: i.Provider, Change: raw.marked()}
	r.Change.before = i.Trigger
	return r
}

type checkResult struct {
	Address struct {
		Display string `json:"to_display"`
	} `json:"address"`
	Status   string `json:"status"`
	Problems []struct {
		Message string `json:"message"`
	} `json:"problems"`
}

type stateOutput struct {
	Sensitive bool           `json:"sensitive"`
	Value     diff.Value     `json:"value"`
	Type      jsontext.Value `json:"type"`
}

type stateValues struct {
	Outputs map[string]stateOutput `json:"outputs"`
	Root    stateModule            `json:"root_module"`
}

type stateModule struct {
	Resources []stateResource `json:"resources"`
	Children  []stateModule   `json:"child_modules"`
}

// stateResource keeps a resource's values only if some are secret.
type stateResource struct {
	managed bool
	values  diff.Value
}

func (s *stateResource) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var raw struct {
		Mode      string         `json:"mode"`
		Values    jsontext.Value `json:"values"`
		Sensitive jsontext.Value `json:"sensitive_values"`
	}
	if err := json.UnmarshalDecode(dec, &raw); err != nil {
		return err
	}
	s.managed = raw.Mode != "data"
	if len(raw.Values) == 0 || !bytes.Contains(raw.Sensitive, []byte("true")) {
		return nil
	}
	var mask diff.Value
	err := errors.Join(json.Unmarshal(raw.Values, &s.values, lenient), json.Unmarshal(raw.Sensitive, &mask, lenient))
	s.values.MarkSecret(mask)
	return err
}

func (m stateModule) each(visit func(stateResource)) {
	for _, r := range m.Resources {
		visit(r)
	}
	for _, child := range m.Children {
		child.each(visit)
	}
}

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

const remedy = "run `terraform plan -out=tfplan`, then `terraform show -json tfplan > plan.json`"

func decode(data []byte) (*document, error) {
	if len(data) > MaxSize {
		return nil, ErrTooLarge
	}
	data = bytes.TrimSpace(toUTF8(data))
	if err := recognise(data); err != nil {
		return nil, err
	}
	var doc document
	if err := json.Unmarshal(data, &doc, lenient); err != nil {
		return nil, explain(err)
	}
	hasChanges := doc.Changes != nil || doc.Outputs != nil || doc.Invocations != nil
	isPlan := hasChanges || doc.Planned != nil || doc.Errored || doc.Complete != nil
	switch major, _, _ := strings.Cut(doc.FormatVersion, "."); {
	case doc.Lineage != nil || doc.Values != nil && !isPlan:
		return nil, errors.New("this is a state file, not a plan; " + remedy)
	case doc.FormatVersion == "":
		return nil, errors.New("this JSON is not a plan: it has no format_version; " + remedy)
	case major != "0" && major != "1":
		return nil, fmt.Errorf("plan format %q is newer than this Terrace knows; upgrade Terrace",
			diff.Clip(doc.FormatVersion, 20))
	case !isPlan && !bytes.Contains(data, []byte(`"terraform_version"`)):
		return nil, errors.New("this JSON holds no plan: `terraform show -json` prints it for an empty state when given no " +
			"plan file; " + remedy)
	}
	return &doc, nil
}

// toUTF8 undoes what PowerShell's > does: UTF-16, or UTF-8 with a byte order mark.
func toUTF8(data []byte) []byte {
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // bad units become U+FFFD, not errors
	}
	return bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))
}

func recognise(data []byte) error {
	head := data[:min(len(data), 200)]
	switch {
	case len(data) == 0:
		return errors.New("the file is empty; " + remedy)
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return errors.New("this is a binary plan; run `terraform show -json FILE > plan.json` in its directory and give that")
	case data[0] != '{':
		return errors.New("this is not plan JSON, perhaps the text of a plan; " + remedy)
	case bytes.Contains(head, []byte(`"@level"`)):
		return errors.New("this is the log of `terraform plan -json`, not the plan; " + remedy)
	case bytes.Contains(head, []byte(`"encrypted_data"`)) || bytes.Contains(head, []byte(`"key_provider.`)):
		return errors.New("this is an encrypted OpenTofu plan or state; " +
			"run `tofu show -json FILE > plan.json` on the plan and give that")
	}
	return nil
}

// explain gives a position and never the decoder's own words, which can quote a secret.
func explain(err error) error {
	var syntax *jsontext.SyntacticError
	var meaning *json.SemanticError
	switch {
	case errors.Is(err, diff.ErrTooDeep):
		return fmt.Errorf("%w; flatten it", diff.ErrTooDeep)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the JSON is cut off before its end; save it again with `terraform show -json tfplan > plan.json`")
	case errors.As(err, &syntax):
		return fmt.Errorf("the JSON is broken at byte %d; save it again with `terraform show -json tfplan > plan.json`",
			syntax.ByteOffset)
	case errors.As(err, &meaning):
		return fmt.Errorf("this JSON is not a plan: the value at byte %d has the wrong type; %s", meaning.ByteOffset, remedy)
	}
	return errors.New("this JSON is not a plan; " + remedy)
}

// resources lists every change to be shown or sealed: of resources, deferred resources and provider actions.
func (d *document) resources() []*resource {
	all := make([]*resource, 0, len(d.Changes))
	for _, r := range d.Changes {
		if r != nil {
			all = append(all, r)
		}
	}
	for _, deferred := range d.Deferred {
		if r := deferred.Resource; r != nil {
			r.deferred, r.Reason = true, deferred.Reason
			all = append(all, r)
		}
	}
	for _, i := range d.Invocations {
		all = append(all, i.resource())
	}
	return all
}
