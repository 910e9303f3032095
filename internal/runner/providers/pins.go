package providers

import (
	"context"
	"fmt"
	"strings"
)

// Pins keeps the choices made for one pull request. The first value kept under a key wins and is returned.
type Pins interface {
	Get(ctx context.Context, key string) ([]byte, bool, error)
	Keep(ctx context.Context, key string, value []byte) ([]byte, error)
}

// pinKey is the same for a constraint as the code writes it and as a lock file repeats it.
func pinKey(source, constraint string) string {
	selections, _ := parseConstraint(constraint) // an empty one selects anything
	var parts []string
	for _, selection := range selections {
		bound := selection.Boundary
		part := fmt.Sprint(selection.Operator, bound.Major.Num, bound.Minor.Num, bound.Patch.Num, bound.Prerelease)
		parts = append(parts, part)
	}
	return "provider " + source + " " + strings.Join(distinct(parts), ",")
}

// pinnedVersion chooses a floating version once per pull request, so that all its units and pushes agree.
func (s *Store) pinnedVersion(ctx context.Context, request Request, wish wish) (string, error) {
	if request.Pins == nil {
		return s.newest(ctx, request.Tool, wish.source, wish.constraint())
	}
	key := pinKey(wish.source, wish.constraint())
	pinned, found, err := request.Pins.Get(ctx, key)
	if err != nil || found {
		return string(pinned), err
	}
	version, err := s.newest(ctx, request.Tool, wish.source, wish.constraint())
	if err != nil {
		return "", err
	}
	pinned, err = request.Pins.Keep(ctx, key, []byte(version))
	return string(pinned), err
}

// Hold pins the versions that init chose by itself, which are those that were not locked before it ran. Where the
// pull request has pinned another, it locks that one, and reports that init has to run again.
func Hold(ctx context.Context, dir string, before map[string]string, pins Pins, scope string) (moved bool, err error) {
	locks, err := readLocks(dir)
	if err != nil || pins == nil {
		return false, err
	}
	for source, chosen := range locks {
		if wasLocked(before, source) {
			continue
		}
		pinned, err := pins.Keep(ctx, scope+pinKey(source, chosen.chosenBy), []byte(chosen.version))
		if err != nil {
			return false, err
		}
		if string(pinned) != chosen.version {
			locks[source], moved = lock{version: string(pinned), chosenBy: chosen.chosenBy}, true
		}
	}
	if !moved {
		return false, nil
	}
	return true, locks.write(dir)
}

// Unlock takes back the choices that init made by itself, so that it makes them again.
func Unlock(dir string, before map[string]string) error {
	locks, err := readLocks(dir)
	if err != nil {
		return err
	}
	for source := range locks {
		if !wasLocked(before, source) {
			delete(locks, source)
		}
	}
	return locks.write(dir)
}

// wasLocked allows for OpenTofu, which keeps the versions that Terraform locked.
func wasLocked(before map[string]string, source string) bool {
	return before[source] != "" || before[TerraformRegistry+"/"+withoutHost(source)] != ""
}
