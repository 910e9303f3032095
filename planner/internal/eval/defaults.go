package eval

import (
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Conform does to a variable's value what its type expression does: it fills optional attributes and makes sets.
func Conform(v Value, typ hclsyntax.Expression) Value {
	call, ok := typ.(*hclsyntax.FunctionCallExpr)
	if !ok || len(call.Args) == 0 {
		return v
	}
	return Map(v, func(v Value) Value {
		c, isCollection := v.(*Collection)
		switch attributes, isObject := call.Args[0].(*hclsyntax.ObjectConsExpr); {
		case call.Name == "optional" && isNull(v) && len(call.Args) == 2:
			return Conform(Literal(call.Args[1]), call.Args[0])
		case call.Name == "optional":
			return Conform(v, call.Args[0])
		case !isCollection:
			return v
		case isObject:
			var object mapBuilder
			for _, attribute := range attributes.Items {
				key := Literal(attribute.KeyExpr)
				object.set(key, Conform(lookup(c, key, Null), attribute.ValueExpr), true)
			}
			return object.build()
		}
		conformed := *c
		conformed.Set, conformed.Items = call.Name == "set", make([]Value, len(c.Items))
		for i, item := range c.Items {
			conformed.Items[i] = Conform(item, call.Args[0])
		}
		return &conformed
	})
}
