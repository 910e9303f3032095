//go:build unix

package relay

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/testkit/testenv"
)

// awsLayer plans new resources without calling an API.
const awsLayer = `
variable "environment" { default = %q }
provider "aws" {
  region                      = "us-east-1"
  access_key                  = "unused"
  secret_key                  = "unused"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = "true"
  max_retries                 = 0
  default_tags {
    tags = { env = var.environment, layer = %q }
  }
  endpoints {
    iam  = "http://127.0.0.1:9"
    logs = "http://127.0.0.1:9"
    sqs  = "http://127.0.0.1:9"
    sts  = "http://127.0.0.1:9"
  }
}
resource "aws_sqs_queue" "work" {
  count = 3
  name  = "work-${count.index}"
}
resource "aws_cloudwatch_log_group" "logs" {
  name = "logs"
}
`

// BenchmarkAWS measures init, plan and show for one unit, in CPU seconds of all processes. It needs
// BENCH_PROVIDER_MIRROR, a filesystem mirror with hashicorp/aws; run it with -benchtime=3x.
func BenchmarkAWS(b *testing.B) {
	mirror := os.Getenv("BENCH_PROVIDER_MIRROR")
	if mirror == "" {
		b.Fatal("set BENCH_PROVIDER_MIRROR to a filesystem mirror that holds hashicorp/aws")
	}
	layer := func(name string) files { return files{"main.tf": fmt.Sprintf(awsLayer, "dev", name)} }
	var w *worker
	var relayed string
	plan := func(b *testing.B, name string) string {
		text, mode, err := w.open(b, layer(name)).plan()
		if err != nil || mode != Trimmed {
			b.Fatalf("planned in mode %q: %v", mode, err)
		}
		return text
	}
	restart := func() { w = newWorker(b, "terraform", mirror) }
	warm := func(b *testing.B) {
		if w == nil {
			restart()
			relayed = plan(b, "same")
		}
	}
	b.Run("cold", func(b *testing.B) { measure(b, func(int) { restart(); relayed = plan(b, "same") }) })
	b.Run("warm", func(b *testing.B) { warm(b); measure(b, func(int) { plan(b, "same") }) })
	b.Run("new settings", func(b *testing.B) { warm(b); measure(b, func(i int) { plan(b, fmt.Sprint(i)) }) })
	b.Run("plain", func(b *testing.B) {
		warm(b)
		measure(b, func(int) {
			if text, err := w.openPlain(b, layer("same")).planIn(Plain); err != nil || text != relayed {
				b.Fatalf("the plan differs from the relay's: %v", err)
			}
		})
	})
}

// BenchmarkSmallProvider shows what the extra hop costs where there is little to remember.
func BenchmarkSmallProvider(b *testing.B) {
	w := newWorker(b, "terraform", testenv.ProviderMirror(b))
	for _, count := range []int{5, 1000} {
		code := files{"main.tf": fmt.Sprintf(`resource "random_pet" "a" { count = %d }`, count)}
		w.open(b, code)
		for name, open := range map[string]func(testing.TB, files, ...string) *unit{"relay": w.open, "plain": w.openPlain} {
			b.Run(fmt.Sprint(count, "/", name), func(b *testing.B) {
				measure(b, func(int) {
					_, _, err := open(b, code).plan()
					must(b, err)
				})
			})
		}
	}
}

func measure(b *testing.B, run func(i int)) {
	before := cpuTime(b)
	for i := 0; b.Loop(); i++ {
		run(i)
	}
	b.ReportMetric((cpuTime(b)-before).Seconds()/float64(b.N), "cpu-s/op")
}

func cpuTime(b *testing.B) (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(who, &usage))
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}
