package deploy

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheManualDrawsTheStateMachine(t *testing.T) {
	page, err := os.ReadFile("../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	drawn := map[Phase]map[Trigger]Phase{}
	for _, arrow := range regexp.MustCompile(`(?m)^ +(\w+) --> (\w+): (.+)$`).FindAllStringSubmatch(string(page), -1) {
		from, to := Phase(arrow[1]), Phase(arrow[2])
		if drawn[from] == nil {
			drawn[from] = map[Trigger]Phase{}
		}
		for trigger := range strings.SplitSeq(arrow[3], ", ") {
			drawn[from][Trigger(trigger)] = to
		}
	}
	if diff := cmp.Diff(transitions, drawn); diff != "" {
		t.Errorf("docs/architecture.md differs from the code (-code +page):\n%s", diff)
	}
}
