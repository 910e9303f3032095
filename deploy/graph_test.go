package deploy

import (
	"testing"

	"github.com/terrace/terrace/planner"
)

func TestWavesKnowTheGlobsOfTheConfig(t *testing.T) {
	waves := [][]string{{"{us,ca}-*"}, {"tenants/**"}, {"eu-west-?", "billing@prod"}}
	for _, test := range []struct {
		unit planner.Unit
		want int
	}{
		{planner.Unit{Region: "us-east-1"}, 0},
		{planner.Unit{Label: "ca-prod"}, 0},
		{planner.Unit{Layer: "tenants/acme/db"}, 1},
		{planner.Unit{Region: "eu-west-1"}, 2},
		{planner.Unit{ID: "billing@prod"}, 2},
		{planner.Unit{Region: "ap-south-1"}, 3},
	} {
		if got := waveOf(test.unit, waves); got != test.want {
			t.Errorf("%+v is in wave %d, want %d", test.unit, got, test.want)
		}
	}
}
