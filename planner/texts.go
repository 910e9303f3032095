package planner

import (
	"io/fs"

	"github.com/terrace/terrace/internal/tfconfig"
	"github.com/terrace/terrace/planner/internal/eval"
	"github.com/terrace/terrace/planner/internal/source"
)

// VariableTexts returns every string that a var file gives to some variables. It reads the file as discovery does,
// so a large one takes little memory. A file that cannot be read gives none.
func VariableTexts(files fs.FS, name string, variables []string) (texts []string) {
	data, err := tfconfig.Usual.Read(files, name)
	if err != nil {
		return nil
	}
	values := source.ParseSettings(data, tfconfig.IsJSON(name)).Values
	for _, variable := range variables {
		eval.Leaves(values[variable], "", func(_, text string) {
			if eval.Exact(text) {
				texts = append(texts, text)
			}
		})
	}
	return texts
}
