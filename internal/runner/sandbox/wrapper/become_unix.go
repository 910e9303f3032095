//go:build unix

package wrapper

import "syscall"

func become(argv, environ []string) error { return syscall.Exec(argv[0], argv, environ) }
