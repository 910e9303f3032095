package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// system lists what ordinary programs read. Most of /etc is left out because services keep secrets there, and most
// of /proc because it shows every process's command line.
var system = strings.Fields(`
	/usr /bin /sbin /lib /lib32 /lib64 /nix/store /snap
	/etc/ld.so.* /etc/ld-musl-* /etc/alternatives /etc/passwd /etc/group /etc/nsswitch.conf
	/etc/*-release /etc/*_version /etc/issue /etc/login.defs /etc/shells /etc/terminfo /etc/magic /etc/fonts
	/etc/localtime /etc/timezone /etc/locale.alias /etc/mime.types /etc/python3* /etc/perl /etc/java*
	/etc/maven/m2.conf /etc/maven/logging
	/etc/hosts /etc/hostname /etc/host.conf /etc/resolv.conf /etc/gai.conf /etc/services /etc/protocols
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies /etc/gnutls
	/etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf
	/etc/gitconfig /etc/gitattributes /etc/ssh/ssh_config /etc/ssh/ssh_config.d /etc/ssh/ssh_known_hosts
	/proc/cpuinfo /proc/meminfo /proc/stat /proc/loadavg /proc/uptime /proc/version /proc/filesystems
	/proc/sys/kernel /proc/sys/vm /proc/sys/net/core
	/sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm/transparent_hugepage`)

// besideBin lists where programs in a bin directory keep their parts.
var besideBin = strings.Fields("lib lib64 libexec versions pyvenv.cfg share/git-core ssl/cacert.pem ssl/openssl.cnf")

// SystemPaths returns what a program needs to read in order to run, and to run any program on searchPath (a PATH).
// It reads directories, so call it once.
func SystemPaths(searchPath string) []string {
	var paths []string
	for _, pattern := range system {
		matches, _ := filepath.Glob(pattern) // the patterns are valid
		paths = append(paths, matches...)
	}
	for _, dir := range filepath.SplitList(searchPath) {
		if filepath.IsAbs(dir) {
			paths = append(paths, installation(dir)...)
			paths = append(paths, linkedPrograms(dir)...)
		}
	}
	// The wrapper resolves /proc/self, which gives the program its own entry.
	return append(outermost(resolve(paths)), "/proc/self")
}

// SharedMemoryIsFree reports whether /dev/shm holds nothing that this user can open, as in a container. Programs that
// may use it then reach nothing of the machine's, and they cannot list each other's files.
func SharedMemoryIsFree() bool {
	entries, err := filepath.Glob("/dev/shm/*")
	return err == nil && !slices.ContainsFunc(entries, func(name string) bool {
		file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		return err == nil && file.Close() == nil
	})
}

// installation returns a directory of programs with the places they load their parts from.
func installation(dir string) []string {
	paths := []string{dir}
	switch filepath.Base(dir) {
	case "shims": // a version manager
		return []string{filepath.Dir(dir)}
	case "bin", "sbin":
		for _, name := range besideBin {
			paths = append(paths, filepath.Join(filepath.Dir(dir), name))
		}
	}
	return paths
}

// linkedPrograms returns the programs that dir only links to, as package managers install them.
func linkedPrograms(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // PATH may name missing directories
	for _, entry := range entries {
		if entry.Type() != os.ModeSymlink {
			continue
		}
		target, err := filepath.EvalSymlinks(filepath.Join(dir, entry.Name()))
		info, statErr := os.Stat(target)
		if isProgram := err == nil && statErr == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0; !isProgram {
			continue
		}
		paths = append(paths, target)
		home := filepath.Dir(target)
		if !within(home, "/usr") && slices.Contains([]string{"bin", "dist"}, filepath.Base(home)) {
			paths = append(paths, installation(home)...)
		}
	}
	return paths
}

// Without returns paths that cover the same files except the hidden ones. Landlock can only allow, so a directory
// that holds a hidden path is replaced by its other entries.
func Without(paths, hidden []string) []string { return without(paths, resolve(hidden)) }

func without(paths, hidden []string) (result []string) {
	for _, path := range paths {
		target, err := filepath.EvalSymlinks(path)
		switch {
		case err != nil, slices.Contains(hidden, target):
		case slices.ContainsFunc(hidden, func(secret string) bool { return within(secret, target) }):
			result = append(result, without(children(target), hidden)...)
		default:
			result = append(result, path)
		}
	}
	return result
}

// children leaves out links: what they point to is allowed or denied where it is.
func children(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // what cannot be listed stays denied
	for _, entry := range entries {
		if entry.Type() != os.ModeSymlink {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// resolve returns the real, absolute paths of those that exist.
func resolve(paths []string) (resolved []string) {
	for _, path := range paths {
		absolute, err := filepath.Abs(path)
		if err != nil || path == "" {
			continue
		}
		if target, err := filepath.EvalSymlinks(absolute); err == nil {
			resolved = append(resolved, target)
		}
	}
	return resolved
}

// outermost drops the paths that others cover: each rule costs time at every start.
func outermost(paths []string) (result []string) {
	slices.Sort(paths)
	for _, path := range paths {
		if !slices.ContainsFunc(result, func(dir string) bool { return within(path, dir) }) {
			result = append(result, path)
		}
	}
	return result
}

func within(path, dir string) bool {
	const separator = string(filepath.Separator)
	return strings.HasPrefix(path+separator, strings.TrimSuffix(dir, separator)+separator)
}
