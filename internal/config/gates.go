package config

import "time"

// Gates says who may apply what, and when. Only the default branch's gates count.
type Gates struct {
	Environments   []Environment `yaml:"environments,omitempty"`
	Branches       []string      `yaml:"branches,omitempty"`
	TrustedAuthors []string      `yaml:"trusted_authors,omitempty"`
	EmergencyTeam  string        `yaml:"emergency_team,omitempty"`
	PlanExpiry     time.Duration `yaml:"plan_expiry,omitempty"`
	AutoMerge      string        `yaml:"auto_merge,omitempty"`
	Policies       Policies      `yaml:"policies,omitempty"`
	Drift          Drift         `yaml:"drift,omitempty"`
}

// Environment is one step of promotion and its rules.
type Environment struct {
	Name          string        `yaml:"name"`
	Approvals     *int          `yaml:"approvals,omitempty"`
	Approvers     []string      `yaml:"approvers,omitempty"`
	Checks        []string      `yaml:"checks,omitempty"`
	Soak          time.Duration `yaml:"soak,omitempty"`
	Waves         [][]string    `yaml:"waves,omitempty"`
	AutoApply     bool          `yaml:"auto_apply,omitempty"`
	CarryApproval bool          `yaml:"carry_approval,omitempty"`
}

// Policies names the Conftest policies that every plan must pass, and who may waive them.
type Policies struct {
	Dir    string   `yaml:"dir,omitempty"`
	Owners []string `yaml:"owners,omitempty"`
}

// Drift schedules plans of the default branch.
type Drift struct {
	Every time.Duration `yaml:"every,omitempty"`
}

// Environment returns the rules of the named environment, or the defaults.
func (g Gates) Environment(name string) Environment {
	for _, environment := range g.Environments {
		if environment.Name == name {
			return environment
		}
	}
	return Environment{Name: name}
}

// Expiry is how long a saved plan may be applied.
func (g Gates) Expiry() time.Duration {
	if g.PlanExpiry == 0 {
		return 24 * time.Hour
	}
	return g.PlanExpiry
}

// RequiredApprovals is one unless the config says otherwise.
func (e Environment) RequiredApprovals() int {
	if e.Approvals == nil {
		return 1
	}
	return *e.Approvals
}
