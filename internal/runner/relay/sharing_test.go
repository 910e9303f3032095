package relay

import (
	"sync"
	"testing"
)

func TestJobsShareAnswersAndStartOneProcessEach(t *testing.T) {
	w := labWorker(t, "terraform")
	units := make([]*unit, 3)
	for i := range units {
		units[i] = w.open(t, files{"main.tf": labWith("same")})
	}
	var planning sync.WaitGroup
	for _, u := range units {
		planning.Go(func() {
			if _, mode, err := u.plan(); err != nil || mode != Trimmed || u.started.Load() != 1 {
				t.Errorf("planned in mode %q with %d processes: %v", mode, u.started.Load(), err)
			}
		})
	}
	planning.Wait()
	if got := w.isolated.Load(); got != 2 {
		t.Errorf("%d isolated processes ran, want one for the schema and one for the settings", got)
	}
}

// The steps share a relay, so each shows that what earlier ones were told does not reach it.
// None may fall back to plain Terraform, which would hide a wrong answer.
func TestNoJobIsToldWhatIsOnlyTrueOfAnother(t *testing.T) {
	w := labWorker(t, "terraform")
	for _, step := range []struct {
		name, variable, problem string
		code                    files
	}{
		{name: "a file that is absent", code: files{"main.tf": labWith("key.txt")}},
		{name: "the same name for a bad file", code: files{"main.tf": labWith("key.txt"), "key.txt": "bad"},
			problem: "the named file is bad"},
		{name: "and for a good one", code: files{"main.tf": labWith("key.txt"), "key.txt": "good"}},
		{name: "the same settings with other variables", code: files{"main.tf": labWith("key.txt")},
			variable: "strict", problem: "the variable forbids it"},
		{name: "settings that are valid only here", code: files{"main.tf": labWith("needs a note"), "note.txt": ""}},
		{name: "and not there", code: files{"main.tf": labWith("needs a note")}, problem: "the note is missing"},
		{name: "a type that a variable adds",
			code: files{"main.tf": requireLab + `resource "lab_beta" "a" { value = "a" }`}, variable: "beta"},
	} {
		_, err := w.open(t, step.code, "LAB_VARIABLE="+step.variable).planIn(Trimmed)
		if (err != nil) != (step.problem != "") {
			t.Fatalf("%s: got error %v, want %q", step.name, err, step.problem)
		} else if err != nil {
			mustContain(t, err.Error(), step.problem)
		}
	}
}
