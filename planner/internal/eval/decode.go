package eval

import (
	"fmt"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

func decode(v Value, unmarshal func([]byte, any) error) Value {
	return MapText(v, func(text string) Value {
		var data any
		if unmarshal([]byte(strings.ReplaceAll(text, Hole, HoleLetter)), &data) != nil {
			return Unknown
		}
		return fromData(data)
	})
}

// fromData converts decoded JSON or YAML, in which HoleLetter has stood in for the holes.
func fromData(data any) Value {
	switch data := data.(type) {
	case nil:
		return Null
	case string:
		return Text(strings.ReplaceAll(data, HoleLetter, Hole))
	case bool:
		return Constant{cty.BoolVal(data)}
	case int, int64, uint64, float64:
		if number, err := cty.ParseNumberVal(fmt.Sprint(data)); err == nil {
			return FromCty(number)
		}
	case []any:
		list := List()
		for _, item := range data {
			list.Items = append(list.Items, fromData(item))
		}
		return list
	case map[string]any:
		var object mapBuilder
		for key, item := range data {
			object.set(fromData(key), fromData(item), true)
		}
		return object.build()
	}
	return Unknown
}
