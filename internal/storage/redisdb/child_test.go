package redisdb

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/terrace/terrace/internal/testkit/testenv"
)

func started(t testing.TB, dir string) *Child {
	t.Helper()
	child, err := StartChild(t.Context(), dir)
	check(t, err)
	t.Cleanup(func() { _ = child.Close() })
	return child
}

func TestTheChildIsPrivateAndKeepsDataThroughCrashesAndRestarts(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), strings.Repeat(`long "and" odd? `, 8))
	child := started(t, dir)
	client := connects(t, child.URL)
	info := client.InfoMap(t.Context())
	if url, err := ChildURL(dir); info.Item("Server", "tcp_port") != "0" || url != child.URL {
		t.Errorf("it listens on TCP, or its URL was not kept: %v", err)
	}
	refuses(t, "unix://"+child.socket, "password is missing")
	if _, err := StartChild(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "another Terrace") {
		t.Errorf("a second child gave %v", err)
	}

	pid, err := strconv.Atoi(info.Item("Server", "process_id"))
	check(t, err)
	process, err := os.FindProcess(pid)
	check(t, err)
	check(t, process.Kill())
	testenv.Eventually(t, "a new child", func() bool {
		now := client.InfoMap(t.Context()).Item("Server", "process_id")
		return now != "" && now != fmt.Sprint(pid) && client.Get(t.Context(), "key").Val() == "value"
	})
	check(t, client.Set(t.Context(), "later", "kept", 0).Err())
	check(t, child.Close())
	if listens(child.socket) {
		t.Error("it still listens")
	}
	if got := connects(t, started(t, dir).URL).Get(t.Context(), "later").Val(); got != "kept" {
		t.Errorf("got %q", got)
	}
}

func TestAnOrphanIsStoppedBeforeANewChildStarts(t *testing.T) {
	dir := shortDir(t)
	socket := filepath.Join(dir, "old.sock")
	testenv.StartRedis(t, "unixsocket "+socket)
	check(t, os.WriteFile(filepath.Join(dir, "redis.url"), []byte("unix://"+login+socket), 0o600))
	started(t, dir)
	if listens(socket) {
		t.Error("the orphan still listens")
	}
}

func TestAChildThatCannotStartSaysWhy(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "appendonly.aof"), []byte("not commands\n"), 0o600))
	if _, err := StartChild(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "append only file") {
		t.Errorf("got %v", err)
	}
	t.Setenv("PATH", dir)
	if _, err := StartChild(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "apt install redis-server") {
		t.Errorf("got %v", err)
	}
}

func TestTheKeptKeyIsMadeOnceAndKeptPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	keys := make([][]byte, 4)
	var rivals sync.WaitGroup
	for i := range keys {
		rivals.Go(func() { keys[i], _ = KeptKey(dir) })
	}
	rivals.Wait()
	path := filepath.Join(dir, "store.key")
	check(t, os.Chmod(path, 0o644))
	want, err := KeptKey(dir)
	check(t, err)
	for _, key := range keys {
		if len(key) != 32 || !bytes.Equal(key, want) {
			t.Errorf("got %x, want %x", key, want)
		}
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("the key has the mode %v", info.Mode())
	}
	check(t, os.WriteFile(path, []byte("half"), 0o600))
	if _, err := KeptKey(dir); err == nil || !strings.Contains(err.Error(), "restore it") {
		t.Errorf("a damaged key gave %v", err)
	}
}

func BenchmarkWriteToTheChild(b *testing.B) {
	client := connects(b, started(b, b.TempDir()).URL)
	for b.Loop() {
		check(b, client.Set(b.Context(), "key", "value", 0).Err())
	}
}
