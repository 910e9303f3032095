package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// RedisPassword is the password of every test server.
const RedisPassword = "correct-horse-battery"

// Redis is a real redis-server on loopback that ends with its test.
type Redis struct {
	Addr string
	URL  string

	t       testing.TB
	dir     string
	args    []string
	process *os.Process
	exited  chan struct{}
}

// StartRedis starts a server with a password, which syncs every write so that Kill loses none. Settings are further
// lines of redis.conf.
func StartRedis(t testing.TB, settings ...string) *Redis {
	t.Helper()
	return startRedis(t, append([]string{"appendonly yes", "appendfsync always", `save ""`}, settings...))
}

// StartSentinel starts a Sentinel, with the same password, that knows master as "main".
func StartSentinel(t testing.TB, master *Redis, settings ...string) *Redis {
	t.Helper()
	return startRedis(t, append([]string{
		"sentinel monitor main " + strings.Replace(master.Addr, ":", " ", 1) + " 1",
		"sentinel auth-pass main " + RedisPassword,
	}, settings...), "--sentinel")
}

func startRedis(t testing.TB, settings []string, flags ...string) *Redis {
	t.Helper()
	r := &Redis{Addr: FreeAddress(t), t: t, dir: t.TempDir()}
	r.URL = "redis://:" + RedisPassword + "@" + r.Addr
	_, port, _ := net.SplitHostPort(r.Addr)
	config := filepath.Join(r.dir, "redis.conf")
	text := fmt.Sprintf("bind 127.0.0.1\nport %s\nrequirepass %s\nlogfile redis.log\n%s\n",
		port, RedisPassword, strings.Join(settings, "\n"))
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	r.args = append([]string{config}, flags...)
	t.Cleanup(r.Kill)
	r.Start()
	return r
}

// Client returns a new client, closed when the test ends.
func (r *Redis) Client() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: r.Addr, Password: RedisPassword})
	r.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Start starts a killed server again, on the same address and data, and waits until it answers.
func (r *Redis) Start() {
	r.t.Helper()
	cmd := exec.Command(Tool(r.t, "redis-server"), r.args...)
	cmd.Dir = r.dir
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		r.t.Fatal(err)
	}
	exited := make(chan struct{})
	r.process, r.exited = cmd.Process, exited
	go func() { _ = cmd.Wait(); close(exited) }()
	Eventually(r.t, "Redis to answer", func() bool {
		select {
		case <-exited:
			log, _ := os.ReadFile(filepath.Join(r.dir, "redis.log"))
			r.t.Fatalf("redis-server exited:\n%s%s", output.String(), log)
		default:
		}
		return r.answers()
	})
}

func (r *Redis) answers() bool {
	conn, err := net.Dial("tcp", r.Addr)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	fmt.Fprintf(conn, "AUTH default %s\r\nPING\r\n", RedisPassword)
	var auth, ping string
	_, _ = fmt.Fscan(conn, &auth, &ping)
	return ping == "+PONG"
}

// Kill ends the server as a crash would.
func (r *Redis) Kill() {
	if r.process != nil {
		_ = r.process.Kill()
		<-r.exited
		r.process = nil
	}
}

// Restart kills the server and starts it again.
func (r *Redis) Restart() {
	r.t.Helper()
	r.Kill()
	r.Start()
}
