package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
)

func init() { register("version", "Print the version.", &versionCmd{}) }

// releaseVersion is set by release builds, with -ldflags "-X main.releaseVersion=…".
var releaseVersion string

// terraceVersion falls back on what Go stamps into a binary: the module's version, or one made from the commit.
func terraceVersion() string {
	if releaseVersion != "" {
		return releaseVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

type versionCmd struct{}

func (*versionCmd) Help() string {
	return `Prints Terrace's version, and the Go release and platform it was built with.

Example:

  terrace version`
}

func (*versionCmd) Run(context.Context) error {
	_, err := fmt.Printf("terrace %s %s %s/%s\n", terraceVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
