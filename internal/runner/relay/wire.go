package relay

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// rawCodec passes messages through as bytes, so the relay carries calls and fields that it has never heard of.
type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(message any) ([]byte, error) { return *message.(*[]byte), nil }

func (rawCodec) Unmarshal(data []byte, message any) error {
	*message.(*[]byte) = data
	return nil
}

// A field is one field of a protocol buffer message.
type field struct {
	number protowire.Number
	whole  []byte // with its tag
	value  []byte // the content, if it is a string or a message
}

// fields goes through a message. It yields what is malformed as one last field, numbered zero.
func fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for rest := message; len(rest) > 0; {
			number, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				yield(field{whole: rest})
				return
			}
			f := field{number: number, whole: rest[:size]}
			if kind == protowire.BytesType {
				_, _, tagSize := protowire.ConsumeTag(rest)
				f.value, _ = protowire.ConsumeBytes(rest[tagSize:])
			}
			if !yield(f) {
				return
			}
			rest = rest[size:]
		}
	}
}

// find returns the first field with a number, or the zero field.
func find(message []byte, number protowire.Number) field {
	for f := range fields(message) {
		if f.number == number {
			return f
		}
	}
	return field{}
}

// integer returns the value of a varint field, which is zero if it is absent.
func (f field) integer() uint64 {
	_, _, tagSize := protowire.ConsumeTag(f.whole)
	value, _ := protowire.ConsumeVarint(f.whole[max(tagSize, 0):])
	return value
}

func appendField(message []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
}
