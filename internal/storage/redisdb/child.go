package redisdb

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// maxSocketPath is the shortest limit among the systems that Redis runs on.
const maxSocketPath = 103

// Every write is synced before it is answered, so that an accepted webhook outlives a power cut and a durable
// commit does not wait for the next second.
const childConfig = `port 0
unixsocket %q
unixsocketperm 600
requirepass %s
appendonly yes
appendfsync always
save ""
maxmemory-policy noeviction
`

// A Child is a Redis that this process runs for itself.
type Child struct {
	URL string // for Connect; it holds the password

	program, dir, socket, config string

	lock  *flock.Flock
	stop  context.CancelFunc
	ended chan struct{}
}

// StartChild runs redis-server or valkey-server with its data in dir, and starts it again if it crashes. The context
// bounds only the start: the child runs until Close, so that it is still there while work drains.
func StartChild(ctx context.Context, dir string) (*Child, error) {
	program, err := findServer()
	if err != nil {
		return nil, err
	}
	if dir, err = privateDir(dir); err != nil {
		return nil, err
	}
	c := &Child{program: program, dir: dir, lock: flock.New(filepath.Join(dir, "redis.lock"))}
	if locked, err := c.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another Terrace runs its Redis in %s; stop it, use another TERRACE_DATA_DIR, "+
			"or share one Redis with TERRACE_REDIS_URL", dir)
	}
	if err := c.start(ctx); err != nil {
		_ = c.Close()
		return nil, fmt.Errorf("start %s: %w", program, err)
	}
	return c, nil
}

// ChildURL returns the URL of the child that another process runs in dir.
func ChildURL(dir string) (string, error) {
	text, err := os.ReadFile(filepath.Join(dir, "redis.url"))
	if errors.Is(err, os.ErrNotExist) {
		return "", fmt.Errorf(`no Redis runs in %s; start "terrace serve", or set TERRACE_REDIS_URL`, dir)
	}
	return string(text), err
}

func findServer() (string, error) {
	for _, name := range []string{"redis-server", "valkey-server"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New(`TERRACE_REDIS_URL is not set, and neither redis-server nor valkey-server is on PATH; ` +
		`install one ("apt install redis-server", "dnf install valkey", "brew install valkey"), or set TERRACE_REDIS_URL`)
}

func privateDir(dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("%w; set TERRACE_DATA_DIR to a directory that Terrace can write", err)
	}
	return filepath.Abs(dir)
}

func (c *Child) start(ctx context.Context) error {
	stopOrphan(ctx, c.dir)
	if err := c.configure(); err != nil {
		return err
	}
	life, stop := context.WithCancel(context.Background())
	c.stop, c.ended = stop, make(chan struct{})
	exits, started := make(chan error), make(chan struct{})
	go c.supervise(life, exits, started)
	for !listens(c.socket) {
		select {
		case err := <-exits:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
	target, err := parse(c.URL)
	if err != nil {
		return err
	}
	client := target.client()
	defer client.Close()
	if err := awaitLoaded(ctx, client); err != nil {
		return fmt.Errorf("%w; its log ends:\n%s", err, c.logTail())
	}
	close(started)
	return nil
}

// configure passes the password in no argument or variable, where other processes could see it.
func (c *Child) configure() error {
	if c.socket = filepath.Join(c.dir, "redis.sock"); len(c.socket) > maxSocketPath {
		short, err := os.MkdirTemp("", "terrace-redis-")
		if err != nil {
			return err
		}
		c.socket = filepath.Join(short, "redis.sock")
	}
	password := rand.Text()
	c.config = fmt.Sprintf(childConfig, c.socket, password)
	c.URL = (&url.URL{Scheme: "unix", User: url.UserPassword("", password), Path: c.socket}).String()
	return os.WriteFile(filepath.Join(c.dir, "redis.url"), []byte(c.URL), 0o600)
}

// stopOrphan ends a child that outlived its parent, as it can outside Linux, since two would corrupt the data.
func stopOrphan(ctx context.Context, dir string) {
	text, _ := ChildURL(dir)
	if orphan, err := parse(text); err == nil && orphan.server != nil && listens(orphan.server.Addr) {
		client := orphan.client()
		_ = client.Shutdown(ctx).Err() // it answers by closing the connection
		_ = client.Close()
	}
}

func listens(socket string) bool {
	conn, err := net.Dial("unix", socket)
	return err == nil && conn.Close() == nil
}

// supervise runs Redis again whenever it exits.
// Until started is closed, it sends the exit's error instead, and returns.
func (c *Child) supervise(ctx context.Context, exits chan<- error, started <-chan struct{}) {
	defer close(c.ended)
	runtime.LockOSThread() // the parent-death signal comes when the thread that started the child ends
	for pause := time.Duration(0); sleep(ctx, pause); {
		began := time.Now()
		err := c.run(ctx)
		if ctx.Err() != nil {
			return
		}
		err = fmt.Errorf("it exited (%w); its log ends:\n%s", err, c.logTail())
		select {
		case exits <- err:
			return
		case <-ctx.Done():
		case <-started:
			slog.Error("Redis stopped, and will be started again", "error", err)
		}
		pause = time.Second - time.Since(began)
	}
}

func (c *Child) run(ctx context.Context) error {
	log, err := os.OpenFile(filepath.Join(c.dir, "redis.log"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, c.program, "-")
	cmd.Dir, cmd.Env, cmd.SysProcAttr = c.dir, []string{"PATH=" + os.Getenv("PATH")}, childAttributes()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.config), log, log
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	if err := cmd.Run(); err != nil {
		return err
	}
	return errors.New("it was told to shut down")
}

func (c *Child) logTail() string {
	log, _ := os.ReadFile(filepath.Join(c.dir, "redis.log"))
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(0, len(lines)-4):], "\n")
}

// Close shuts the child down and waits for it.
func (c *Child) Close() error {
	if c.stop != nil {
		c.stop()
		<-c.ended
		c.stop = nil
		_ = os.Remove(filepath.Join(c.dir, "redis.url"))
		if short := filepath.Dir(c.socket); short != c.dir {
			_ = os.RemoveAll(short)
		}
	}
	return c.lock.Unlock()
}
