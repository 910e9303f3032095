//go:build !linux

package wrapper

import "errors"

// Supported says why programs cannot be contained here.
func Supported() error { return errors.New("containment needs Linux with Landlock") }

func restrict(spec Spec) error {
	if spec.Contain {
		return Supported()
	}
	return nil
}
