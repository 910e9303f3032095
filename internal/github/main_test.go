package github

import (
	"flag"
	"os"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	firstBackoff = time.Millisecond
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}
