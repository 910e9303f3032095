//go:build !linux

package workspace

import "io/fs"

// changeTime is left out where jobs are not contained, and so have other ways to affect each other.
func changeTime(fs.FileInfo) int64 { return 0 }
