package relay

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/terrace/terrace/internal/runner/providers"
)

const (
	isolatedTimeout  = 3 * time.Minute
	maxSharedMessage = 32 << 10
)

// A subject is all that a shared answer may depend on, besides the request.
// Variables count even for the schema: the plugin SDK makes a required setting optional if a variable supplies it.
type subject struct {
	provider  providers.Provider
	variables []string
}

func (s subject) key(request []byte) string {
	parts := []string{s.provider.Hash, filepath.Base(s.provider.Program), string(request)}
	return memoKey(append(parts, slices.Sorted(slices.Values(s.variables))...)...)
}

func (r *Relay) schema(ctx context.Context, of subject) (*schema, error) {
	return r.schemas.get(ctx, of.key(nil), func() (*schema, error) { return askIsolated(r, of, askSchema) })
}

// validation returns the answer to validateProvider, or nil if the provider had anything to say:
// a complaint may be about the empty directory, so the job's own process has to be asked.
func (r *Relay) validation(ctx context.Context, of subject, schema *schema, request []byte) ([]byte, error) {
	return r.validations.get(ctx, of.key(request), func() ([]byte, error) {
		return askIsolated(r, of, func(ctx context.Context, p *process) ([]byte, error) {
			if err := p.prime(ctx, schema); err != nil {
				return nil, err
			}
			answer, err := p.call(ctx, p.protocol.validateProvider, request)
			if err != nil || find(answer, validationDiagnostics).whole != nil || len(answer) > maxSharedMessage {
				return nil, err
			}
			return append([]byte{}, answer...), nil
		})
	})
}

// askIsolated puts one question to a new process that no job can reach and that is never configured.
func askIsolated[V any](r *Relay, of subject, ask func(context.Context, *process) (V, error)) (none V, err error) {
	dir, err := os.MkdirTemp("", "relay")
	if err != nil {
		return none, err
	}
	defer os.RemoveAll(dir)
	command, err := r.options.Isolate(of.provider, dir, append(slices.Clip(of.variables), "HOME="+dir, "TMPDIR="+dir))
	if err != nil {
		return none, err
	}
	command.Dir = dir
	p, err := start(command)
	if err != nil {
		return none, err
	}
	defer p.stop()
	ctx, cancel := context.WithTimeout(context.Background(), isolatedTimeout)
	defer cancel()
	return ask(ctx, p)
}

// mayNameFile reports whether any setting in a validation request could mean one of the job's files.
// The answer may then depend on what the file holds.
func mayNameFile(request []byte, dir string) bool {
	config := find(find(request, validationConfig).value, valueMsgpack).value
	source := bytes.NewReader(config)
	decoder := msgpack.NewDecoder(source)
	for source.Len() > 0 {
		text, err := nextString(decoder)
		if err != nil || filepath.IsAbs(text) || strings.HasPrefix(text, "~") {
			return true
		}
		if _, err := os.Lstat(dir + string(filepath.Separator) + text); text != "" && err == nil {
			return true
		}
	}
	return len(config) == 0
}

// nextString takes one step through a value, into its collections, and returns the string there, if it is one.
func nextString(decoder *msgpack.Decoder) (string, error) {
	code, err := decoder.PeekCode()
	switch {
	case err != nil:
	case msgpcode.IsString(code):
		return decoder.DecodeString()
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		_, err = decoder.DecodeMapLen()
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		_, err = decoder.DecodeArrayLen()
	default:
		err = decoder.Skip()
	}
	return "", err
}
