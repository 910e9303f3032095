// Package redisdb connects to a Redis or Valkey that is fit to hold Terrace's records, or runs one.
package redisdb

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/terrace/terrace/internal/storage/store"
)

func init() { redis.SetLogger(debugLog{}) }

// debugLog quiets go-redis, which otherwise prints to stderr the errors that it also returns.
type debugLog struct{}

func (debugLog) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, fmt.Sprintf(format, args...))
}

// Connect returns a client for the URL. It refuses a server that strangers can use or that may drop records.
// Its errors name TERRACE_REDIS_URL and never hold the password.
func Connect(ctx context.Context, url string) (*redis.Client, error) {
	target, err := parse(url)
	if err != nil {
		return nil, fmt.Errorf("TERRACE_REDIS_URL: %w", err)
	}
	client := target.client()
	if err := target.inspect(ctx, client); err != nil {
		_ = client.Close()
		return nil, fmt.Errorf("TERRACE_REDIS_URL: %w", err)
	}
	return client, nil
}

func (t target) inspect(ctx context.Context, client *redis.Client) error {
	if err := awaitLoaded(ctx, client); err != nil {
		return explain(err)
	}
	info := client.InfoMap(ctx)
	if err := info.Err(); err != nil {
		return fmt.Errorf("the INFO command failed, and Terrace needs it to know how Redis keeps data: %w", err)
	}
	if err := checkServer(info); err != nil {
		return err
	}
	if t.server != nil && t.server.Network == "unix" && info.Item("Server", "tcp_port") == "0" {
		return nil
	}
	return t.requirePasswords(ctx)
}

func awaitLoaded(ctx context.Context, client *redis.Client) error {
	for {
		err := client.Ping(ctx).Err()
		if !redis.IsLoadingError(err) {
			return err
		}
		if !sleep(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
	}
}

func explain(err error) error {
	var unverified *tls.CertificateVerificationError
	switch {
	case redis.IsAuthError(err):
		return errors.New(
			"the password is missing or wrong; give it as redis://:PASSWORD@HOST:PORT, or USER:PASSWORD@ for an ACL user")
	case errors.As(err, &unverified):
		return fmt.Errorf("%w; for a private authority, add ?ca_file=PATH", err)
	}
	var refusal redis.Error
	// This reply quotes the arguments of AUTH, so it must not be passed on.
	if errors.As(err, &refusal) && redis.HasErrorPrefix(refusal, "unknown command") {
		return errors.New("the server does not know Redis's commands; Terrace needs Redis 7 or later, or Valkey")
	}
	return fmt.Errorf("cannot reach Redis: %w; check the address, that it runs, and whether it wants TLS (rediss://)", err)
}

func checkServer(info *redis.InfoCmd) error {
	policy := info.Item("Memory", "maxmemory_policy")
	switch {
	case info.Item("Server", "redis_mode") == "sentinel" || info.Item("Server", "server_mode") == "sentinel":
		return errors.New("this is a Sentinel; add ?master_name=NAME")
	case info.Item("Cluster", "cluster_enabled") == "1":
		return errors.New("this is a Redis Cluster; Terrace needs a single primary, with or without Sentinel")
	case info.Item("Replication", "role") == "slave":
		return errors.New("this is a read-only replica; name the primary, or its Sentinels with ?master_name=NAME")
	case policy != "" && policy != "noeviction":
		return fmt.Errorf("this Redis evicts keys (maxmemory-policy %s), which would lose locks and approvals; "+
			"set maxmemory-policy to noeviction", policy)
	}
	return nil
}

// requirePasswords connects without a password, because a server that has none accepts any.
func (t target) requirePasswords(ctx context.Context) error {
	const why = "asks no password, so code in a pull request could use it; " +
		"set requirepass there, and give the password in the URL"
	anonymous := t.anonymous()
	defer anonymous.Close()
	var refusal redis.Error
	if _, err := store.Exists(ctx, anonymous); err == nil {
		return errors.New("this Redis " + why)
	} else if !errors.As(err, &refusal) {
		return explain(err)
	}
	if t.failover == nil {
		return nil
	}
	for _, addr := range t.failover.SentinelAddrs {
		anonymous := anonymousClient("tcp", addr, t.failover.TLSConfig)
		open := anonymous.Ping(ctx).Err() == nil
		_ = anonymous.Close()
		if open {
			return fmt.Errorf("the Sentinel at %s %s", addr, why)
		}
	}
	return nil
}

// sleep reports whether the time passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
