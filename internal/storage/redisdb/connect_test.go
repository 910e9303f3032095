package redisdb

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/terrace/terrace/internal/testkit/testenv"
)

const login = ":" + testenv.RedisPassword + "@"

var check = testenv.Must

func connects(t testing.TB, url string) *redis.Client {
	t.Helper()
	client, err := Connect(t.Context(), url)
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	check(t, client.Set(t.Context(), "key", "value", 0).Err())
	return client
}

func refuses(t *testing.T, url, want string) {
	t.Helper()
	_, err := Connect(t.Context(), url)
	named := err != nil && strings.HasPrefix(err.Error(), "TERRACE_REDIS_URL: ")
	if !named || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "horse") {
		t.Errorf("%s: got %v, want %q and no password", url, err, want)
	}
}

func TestPasswordsUsersAndSocketsConnect(t *testing.T) {
	socket := filepath.Join(shortDir(t), "s")
	server := testenv.StartRedis(t, "unixsocket "+socket, "user terrace on >p/w@d ~* &* +@all")
	connects(t, server.URL+"/2\r\n")
	connects(t, "redis://terrace:p%2Fw%40d@"+server.Addr)
	connects(t, "unix://"+login+socket)

	embedded := miniredis.RunT(t)
	embedded.RequireAuth(testenv.RedisPassword)
	connects(t, "redis://"+login+embedded.Addr())
}

func shortDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "r")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func TestUnfitServersAreRefused(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	refuses(t, "redis://:wrong-horse@"+server.Addr, "password is missing or wrong")
	refuses(t, "redis://"+server.Addr, "password is missing or wrong")
	refuses(t, testenv.StartRedis(t, "maxmemory-policy volatile-lru").URL, "set maxmemory-policy to noeviction")
	refuses(t, testenv.StartRedis(t, "replicaof "+strings.Replace(server.Addr, ":", " ", 1)).URL, "read-only replica")
	refuses(t, testenv.StartSentinel(t, server).URL, "master_name")

	socket := filepath.Join(shortDir(t), "s")
	open := testenv.StartRedis(t, `requirepass ""`, "unixsocket "+socket)
	for _, url := range []string{open.URL, "redis://" + open.Addr, "unix://" + socket} {
		refuses(t, url, "asks no password")
	}
	server.Kill()
	refuses(t, server.URL, "cannot reach Redis")
}

func TestAMalformedURLIsNotRepeated(t *testing.T) {
	for _, url := range []string{
		"", "horse", "host:6379", "http://:horse@host", "redis://:horse/x@host", "redis://:1/horse@host",
		"redis://:1#horse@host",
		"redis://:1?horse@host", "redis://:horse%@host", "redis://:x@host?horse=1", "redis://:horse@host?master_name=",
	} {
		_, err := parse(url)
		if err == nil || strings.Contains(err.Error(), "horse") || !strings.Contains(err.Error(), "not a valid URL") {
			t.Errorf("%q gave %v", url, err)
		}
	}
}

// certificate makes one that is its own authority, for both ends of a loopback connection.
func certificate(t *testing.T) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		NotAfter:              time.Now().Add(time.Hour),
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "test"
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	write := func(kind string, der []byte) string {
		name := filepath.Join(t.TempDir(), "pem")
		check(t, os.WriteFile(name, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return name
	}
	return write("CERTIFICATE", cert), write("PRIVATE KEY", private)
}

func TestTLSIsVerifiedDirectlyAndThroughSentinel(t *testing.T) {
	t.Parallel()
	cert, key := certificate(t)
	listening := func(addr string) []string {
		return []string{
			"tls-port " + strings.TrimPrefix(addr, "127.0.0.1:"), "tls-cert-file " + cert, "tls-key-file " + key,
			"tls-ca-cert-file " + cert, "tls-replication yes",
		}
	}
	files := "ca_file=" + cert + "&cert_file=" + cert + "&key_file=" + key
	master := testenv.FreeAddress(t)
	testenv.StartRedis(t, listening(master)...)
	connects(t, "rediss://"+login+master+"?"+files)
	refuses(t, "rediss://"+login+master, "ca_file")
	refuses(t, "redis://"+login+master, "rediss://")
	refuses(t, "rediss://"+login+master+"?ca_file="+key, "no PEM certificate")

	sentinel := testenv.FreeAddress(t)
	testenv.StartSentinel(t, &testenv.Redis{Addr: master}, listening(sentinel)...)
	connects(t, "rediss://"+login+sentinel+"?master_name=main&"+files)
}

func TestSentinelIsFollowedThroughAFailover(t *testing.T) {
	t.Parallel()
	master := testenv.StartRedis(t, "repl-diskless-sync-delay 0")
	follow := "replicaof " + strings.Replace(master.Addr, ":", " ", 1)
	replica := testenv.StartRedis(t, "masterauth "+testenv.RedisPassword, follow).Client()
	check(t, master.Client().Set(t.Context(), "before", "kept", 0).Err())
	testenv.Eventually(t, "the replica to follow", func() bool { return replica.Exists(t.Context(), "before").Val() == 1 })
	sentinel := testenv.StartSentinel(t, master, "sentinel down-after-milliseconds main 500",
		"sentinel failover-timeout main 3000")
	client := connects(t, sentinel.URL+"?master_name=main")
	refuses(t, sentinel.URL+"?master_name=other&max_retries=-1&dialer_retries=1", "cannot reach Redis")
	refuses(t, testenv.StartSentinel(t, master, `requirepass ""`).URL+"?master_name=main", "asks no password")

	watcher := redis.NewSentinelClient(&redis.Options{Addr: sentinel.Addr, Password: testenv.RedisPassword})
	defer watcher.Close()
	testenv.Eventually(t, "Sentinel to know the replica", func() bool {
		known := watcher.Replicas(t.Context(), "main").Val()
		return len(known) == 1 && known[0]["master-link-status"] == "ok"
	})
	master.Kill()
	testenv.Eventually(t, "a write on the new master", func() bool {
		return client.Set(t.Context(), "after", "x", 0).Err() == nil
	})
	if n := replica.Exists(t.Context(), "before", "after").Val(); n != 2 {
		t.Errorf("the new master has %d of the 2 keys", n)
	}
}
