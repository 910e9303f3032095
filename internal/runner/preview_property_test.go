package runner_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/summarizer"
)

var chains = flag.Int("chains", 2, "how many chains to generate")

// Every generated layer has these outputs. The first is new whenever its resource is replaced.
const layerOutputs = `
resource "terraform_data" "still" { input = "kept" }
output "id" { value = terraform_data.r0.id }
output "text" { value = "${terraform_data.r1.input.text}+" }
output "both" { value = { ids = [terraform_data.r1.id, terraform_data.r2.id], tags = tomap({ a = "b" }) } }
`

const generatedResource = `resource "terraform_data" "r%d" {
 input = { text = %s, part = %s }
 triggers_replace = %s
}
`

var (
	texts = []string{`"fixed"`, "UP.text", `upper(UP.text)`, `"${UP.id}-x"`, "UP.both.ids[0]", "UP.both.tags.a"}
	parts = append([]string{"UP.both", "UP.both.tags", `toset([UP.id, "m"])`, `[{ id = UP.id, n = 1 }]`, "null"}, texts...)
)

// generateLayer writes three resources that take what they like from the layers before.
func generateLayer(random *rand.Rand, depth int) string {
	code := backendOf(fmt.Sprint("l", depth)) + layerOutputs
	pick := func(from []string) string {
		if depth == 0 {
			return []string{`"fixed"`, `"VERSION"`}[random.IntN(2)]
		}
		upstream := fmt.Sprintf("data.terraform_remote_state.l%d.outputs", random.IntN(depth))
		return strings.ReplaceAll(from[random.IntN(len(from))], "UP", upstream)
	}
	for upstream := range depth {
		code += remoteState(fmt.Sprint("l", upstream))
	}
	for i := range 3 {
		trigger := pick(parts)
		if i == 0 { // so that the change reaches every layer
			trigger = []string{`"VERSION"`, fmt.Sprintf("data.terraform_remote_state.l%d.outputs.id", depth-1)}[min(depth, 1)]
		}
		code += fmt.Sprintf(generatedResource, i, pick(texts), pick(parts), trigger)
	}
	return code
}

func TestRealPlansAreWithinTheirPreviewsAndTamperedOnesAreNot(t *testing.T) {
	t.Parallel()
	layers := []string{"l0", "l1", "l2"}
	for seed := range *chains {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random, c := rand.New(rand.NewPCG(uint64(seed), 0)), setUp(t).chain(files{})
			c.tool = []string{"terraform", "tofu"}[seed%2]
			for depth, layer := range layers {
				c.tree[layer+"/main.tf"] = generateLayer(random, depth)
			}
			promote := func(last int) {
				first := c.plan("l0")
				for depth := 1; depth < len(layers); depth++ {
					if obstacle := c.preview(layers[depth], layers[:depth]...).Obstacle; obstacle != "" {
						t.Fatal(obstacle)
					}
				}
				c.apply(c.job("l0"), first)
				for _, layer := range layers[1:last] {
					c.follow(layer)
				}
			}
			promote(len(layers))
			c.tree["l0/main.tf"] = strings.ReplaceAll(c.tree["l0/main.tf"], "VERSION", "next")
			promote(len(layers) - 1)

			code, previewed := c.tree["l2/main.tf"], c.found["l2"]
			for _, tamper := range [][2]string{
				{`input = "kept"`, `input = "other"`},
				{"\"r0\" {\n input = {", "\"r0\" {\n input = { more = 1,"},
				{`resource "terraform_data" "still" { input = "kept" }`, ""},
			} {
				c.edit("l2/main.tf", tamper[0], tamper[1])
				if summarizer.Within(c.plan("l2").Summary, previewed.Summary, nil) {
					t.Errorf("a plan with %q is within the preview", tamper[1])
				}
				c.tree["l2/main.tf"] = code
			}
			c.found["l2"] = previewed
			c.follow("l2")
		})
	}
}

// BenchmarkPreviewing200Readers sets previews against real plans of the same units. They take turns, so that a busy
// machine slows both alike.
func BenchmarkPreviewing200Readers(b *testing.B) {
	const readers, batch = 200, 10
	c := setUp(b).chain(files{"base/main.tf": backendOf("base") + subnets})
	for i := range readers {
		c.tree[fmt.Sprintf("r%d/main.tf", i)] = backendOf(fmt.Sprint("r", i)) + remoteState("base") +
			`resource "terraform_data" "node" { input = data.terraform_remote_state.base.outputs.net.ids.east }`
	}
	c.deploy(c.job("base"))
	c.edit("base/main.tf", "10.0.1.0", "10.0.9.0")
	c.plan("base")
	jobOf := c.jobs()
	timed := func(first int, do func(dir string) error) time.Duration {
		var group errgroup.Group
		group.SetLimit(2)
		start := time.Now()
		for i := first; i < first+batch; i++ {
			group.Go(func() error { return do(fmt.Sprint("r", i)) })
		}
		must(b, group.Wait())
		return time.Since(start)
	}
	var planning, previewing time.Duration
	for b.Loop() {
		for first := 0; first < readers; first += batch {
			planning += timed(first, func(dir string) error {
				_, err := c.Plan(b.Context(), jobOf(dir))
				return err
			})
			previewing += timed(first, func(dir string) error { return previewed(c.Preview(b.Context(), jobOf(dir, "base"))) })
		}
	}
	b.ReportMetric(planning.Seconds()/float64(b.N), "s-plans")
	b.ReportMetric(previewing.Seconds()/float64(b.N), "s-previews")
	b.ReportMetric(previewing.Seconds()/planning.Seconds(), "ratio")
}

func previewed(result runner.Previewed, err error) error {
	if err == nil && !result.Summary.HasChanges() {
		return fmt.Errorf("nothing was previewed: %s", result.Obstacle)
	}
	return err
}
