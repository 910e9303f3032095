package redisdb

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testkit/testenv"
)

func TestTheChildDiesWithItsParent(t *testing.T) {
	if dir := os.Getenv("TEST_PARENT_DIR"); dir != "" { // this is the parent
		fmt.Println(started(t, dir).socket)
		_, _ = io.ReadAll(os.Stdin)
		return
	}
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "TEST_PARENT_DIR="+shortDir(t))
	_, err := parent.StdinPipe()
	check(t, err)
	out, err := parent.StdoutPipe()
	check(t, err)
	check(t, parent.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	socket := strings.TrimSpace(line)
	if !listens(socket) {
		t.Errorf("nothing listens on %q", socket)
	}
	check(t, parent.Process.Kill())
	_ = parent.Wait()
	testenv.Eventually(t, "the child to end", func() bool { return !listens(socket) })
}
