package relay

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// largeSchema is the size from which it pays to trim a schema, and to remember validations:
	// the plugin SDK checks every type's schema each time it validates a provider's settings.
	largeSchema = 512 << 10

	maxSchema = 64 << 20 // Terraform's own limit
)

// A schema is what a provider says of itself.
type schema struct {
	protocol   protocol
	types      []byte // the answer to getSchema
	identities []byte // the answer to getIdentities; empty, which Terraform takes alike, if the call is unknown
	optional   bool   // a new process works without being asked for its schema first
	large      bool
}

func askSchema(ctx context.Context, p *process) (*schema, error) {
	types, err := p.call(ctx, p.protocol.getSchema, nil)
	if err != nil {
		return nil, err
	}
	identities, err := p.call(ctx, getIdentities, nil)
	if err != nil && status.Code(err) != codes.Unimplemented {
		return nil, err
	}
	if find(types, schemaDiagnostics).whole != nil || find(identities, identityDiagnostics).whole != nil {
		return nil, errors.New("its schema comes with errors or warnings")
	}
	if len(types)+len(identities) > maxSchema {
		return nil, errors.New("its schema is too large")
	}
	s := &schema{protocol: p.protocol, types: types, identities: identities, large: len(types) >= largeSchema}
	s.optional = find(find(types, schemaCapabilities).value, capabilitySchemaOptional).integer() != 0
	return s, nil
}

// trim returns the schema with all but the kept types hollowed out, and the names of those.
// A hollow type keeps its name and version: Terraform then asks the provider about any that the state holds,
// which is how the relay finds out. If the type were missing, Terraform would not ask.
func (s *schema) trim(keep []string) (trimmed *schema, hollow map[string]bool) {
	trimmed = &schema{protocol: s.protocol, optional: s.optional, large: s.large}
	hollow = map[string]bool{}
	kept := func(name []byte) bool { return slices.Contains(keep, string(name)) }
	for f := range fields(s.types) {
		isType := f.number == schemaResources || f.number == schemaDataSources ||
			f.number == schemaEphemerals || f.number == schemaLists
		if name := find(f.value, entryKey).value; isType && !kept(name) {
			hollow[string(name)] = true
			trimmed.types = appendField(trimmed.types, f.number, hollowEntry(f.value))
		} else {
			trimmed.types = append(trimmed.types, f.whole...)
		}
	}
	for f := range fields(s.identities) {
		if f.number != identityResources || kept(find(f.value, entryKey).value) {
			trimmed.identities = append(trimmed.identities, f.whole...)
		}
	}
	return trimmed, hollow
}

func hollowEntry(entry []byte) []byte {
	version := find(find(entry, entryValue).value, typeVersion).whole
	empty := appendField(slices.Clone(version), typeBlock, nil)
	return appendField(slices.Clone(find(entry, entryKey).whole), entryValue, empty)
}
