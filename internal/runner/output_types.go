package runner

import (
	"archive/zip"
	"bytes"
	"io/fs"

	"github.com/vmihailenco/msgpack/v5"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/terrace/terrace/summarizer/plan"
)

// The fields of planfile.proto that lead to an output's values. Terraform and OpenTofu number them alike.
const (
	planOutputChanges protowire.Number = 4
	outputName        protowire.Number = 1
	outputChange      protowire.Number = 2
	changeValues      protowire.Number = 2 // the planned value comes last
	valueMsgpack      protowire.Number = 1
)

// giveTypes takes the outputs' types from the plan file, since plan JSON has none for a value with unknown parts.
// The types of an encrypted plan stay as they are.
func (d draft) giveTypes(outputs plan.Outputs) {
	archive, err := zip.NewReader(bytes.NewReader(d.file), int64(len(d.file)))
	if err != nil {
		return
	}
	if info, err := fs.Stat(archive, "tfplan"); err != nil || info.Size() > maxPlanJSON {
		return
	}
	message, _ := fs.ReadFile(archive, "tfplan") // the tool has read it
	for _, change := range fields(message, planOutputChanges) {
		name := string(lastField(change, outputName))
		typ := typeOf(lastField(change, outputChange, changeValues, valueMsgpack))
		if output, ok := outputs[name]; ok && typ != nil {
			output.Type, output.TypeGuessed = typ, false
			outputs[name] = output
		}
	}
}

// typeOf reads a pair of a type in JSON and a value. A value of unknown type stands alone.
func typeOf(value []byte) []byte {
	if len(value) == 0 {
		return nil
	}
	decoder := msgpack.NewDecoder(bytes.NewReader(value))
	if n, err := decoder.DecodeArrayLen(); err != nil || n != 2 {
		return []byte(`"dynamic"`)
	}
	typ, _ := decoder.DecodeBytes() // nil if there is none
	return typ
}

// fields returns the strings or messages that a protobuf message has under a number.
func fields(message []byte, want protowire.Number) (found [][]byte) {
	for {
		number, typ, length := protowire.ConsumeField(message)
		if length < 0 {
			return found
		}
		if number == want && typ == protowire.BytesType {
			content, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			found = append(found, content)
		}
		message = message[length:]
	}
}

// lastField follows a path of field numbers, and takes the last where one is repeated.
func lastField(message []byte, path ...protowire.Number) []byte {
	for _, number := range path {
		all := fields(message, number)
		if len(all) == 0 {
			return nil
		}
		message = all[len(all)-1]
	}
	return message
}
