//go:build !linux

package redisdb

import "syscall"

func childAttributes() *syscall.SysProcAttr { return nil }
