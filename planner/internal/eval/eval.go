package eval

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A Host gives an expression its names, and the functions that touch files.
type Host interface {
	Variable(name string) Value
	Call(name string, args []Value) (Value, bool)
}

const (
	maxSteps    = 5_000_000
	maxDepth    = 5_000
	manyChoices = 512
	maxChoices  = 2_000_000 // over all values that have many
)

// A Budget bounds the work of the scopes that share it.
type Budget struct {
	steps, depth int
	choices      int // in values that have many
	overflowed   bool
}

// GaveUp reports whether some value was left unknown for its size, so that it may name files that nobody has seen.
func (b *Budget) GaveUp() bool { return b.overflowed || b.Spent() }

// Admit charges for a value. One that is too large is noted, and comes back as Unknown.
func (b *Budget) Admit(value Value) Value {
	fits := true
	switch value := value.(type) {
	case *Collection:
		b.steps += len(value.Items) / 16
		fits = value != Overflow && len(value.Items) <= maxItems && !slices.ContainsFunc(value.Items, overflows)
	case Text:
		b.steps += len(value) / 256
	case OneOf:
		if len(value) > manyChoices {
			b.choices += len(value)
		}
		fits = !overflows(value) && (len(value) <= manyChoices || b.choices <= maxChoices)
	}
	if !fits {
		b.overflowed = true
		return Unknown
	}
	return value
}

func overflows(v Value) bool {
	if choices, ok := v.(OneOf); ok {
		return slices.Contains(choices, Overflow)
	}
	return v == Overflow
}

// Spent reports whether evaluation was cut short.
func (b *Budget) Spent() bool { return b.steps > maxSteps }

// A Scope evaluates expressions. It evaluates both arms of a condition, so that its host sees every file named.
type Scope struct {
	host   Host
	budget *Budget
	bound  *binding
}

type binding struct {
	name   string
	symbol *hclsyntax.AnonSymbolExpr
	value  Value
	outer  *binding
}

// NewScope returns a scope over a host, which may be nil.
func NewScope(host Host, budget *Budget) Scope { return Scope{host: host, budget: budget} }

// Literal evaluates an expression that refers to nothing.
func Literal(expr hclsyntax.Expression) Value {
	var budget Budget
	value := NewScope(nil, &budget).Eval(expr)
	if budget.GaveUp() {
		return Overflow
	}
	return value
}

// With returns the scope with one more name.
func (s Scope) With(name string, value Value) Scope {
	s.bound = &binding{name: name, value: value, outer: s.bound}
	return s
}

func (s Scope) find(name string, symbol *hclsyntax.AnonSymbolExpr) Value {
	for b := s.bound; b != nil; b = b.outer {
		if b.name == name && b.symbol == symbol {
			return b.value
		}
	}
	if s.host == nil {
		return Unknown
	}
	return s.host.Variable(name)
}

// Eval returns what an expression may be. A nil expression is Nothing.
func (s Scope) Eval(expr hclsyntax.Expression) Value {
	if s.budget.steps++; s.budget.depth > maxDepth {
		s.budget.steps += maxSteps
	}
	if s.budget.Spent() {
		return Unknown
	}
	s.budget.depth++
	value := s.eval(expr)
	s.budget.depth--
	return s.budget.Admit(value)
}

func (s Scope) eval(expr hclsyntax.Expression) Value {
	switch e := expr.(type) {
	case nil:
		return Nothing
	case *hclsyntax.LiteralValueExpr:
		return FromCty(e.Val)
	case *hclsyntax.ParenthesesExpr:
		return s.Eval(e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return s.Eval(e.Wrapped)
	case *hclsyntax.TemplateExpr:
		return Concat(s.evalAll(e.Parts)...)
	case *hclsyntax.TemplateJoinExpr:
		return join([]Value{Text(""), s.Eval(e.Tuple)})
	case *hclsyntax.ScopeTraversalExpr:
		return traverse(s.find(e.Traversal.RootName(), nil), e.Traversal[1:])
	case *hclsyntax.RelativeTraversalExpr:
		return traverse(s.Eval(e.Source), e.Traversal)
	case *hclsyntax.IndexExpr:
		return Get(s.Eval(e.Collection), s.Eval(e.Key))
	case *hclsyntax.AnonSymbolExpr:
		return s.find("", e)
	case *hclsyntax.SplatExpr:
		return s.splat(e)
	case *hclsyntax.TupleConsExpr:
		return List(s.evalAll(e.Exprs)...)
	case *hclsyntax.ObjectConsExpr:
		return s.object(e)
	case *hclsyntax.ObjectConsKeyExpr:
		if name := hcl.ExprAsKeyword(e.Wrapped); name != "" && !e.ForceNonLiteral {
			return Text(name)
		}
		return s.Eval(e.Wrapped)
	case *hclsyntax.ConditionalExpr:
		return choose(s.Eval(e.Condition), s.Eval(e.TrueResult), s.Eval(e.FalseResult))
	case *hclsyntax.BinaryOpExpr:
		return operate(e.Op, s.Eval(e.LHS), s.Eval(e.RHS))
	case *hclsyntax.UnaryOpExpr:
		return operate(e.Op, s.Eval(e.Val))
	case *hclsyntax.ForExpr:
		return s.loop(e)
	case *hclsyntax.FunctionCallExpr:
		return s.call(e)
	}
	return Unknown
}

func (s Scope) evalAll(exprs []hclsyntax.Expression) []Value {
	values := make([]Value, len(exprs))
	for i, expr := range exprs {
		values[i] = s.Eval(expr)
	}
	return values
}

func traverse(v Value, steps hcl.Traversal) Value {
	for _, step := range steps {
		switch step := step.(type) {
		case hcl.TraverseAttr:
			v = Attr(v, step.Name)
		case hcl.TraverseIndex:
			v = Get(v, FromCty(step.Key))
		}
	}
	return v
}

func choose(condition, yes, no Value) Value {
	switch truth, known := Truth(condition); {
	case !known:
		return Either(yes, no)
	case truth:
		return yes
	}
	return no
}

func operate(op *hclsyntax.Operation, operands ...Value) Value {
	if op == hclsyntax.OpLogicalAnd || op == hclsyntax.OpLogicalOr {
		for _, operand := range operands {
			if truth, known := Truth(operand); known && truth == (op == hclsyntax.OpLogicalOr) {
				return Constant{cty.BoolVal(truth)}
			}
		}
	}
	// Variables are not converted to their declared types, so "1" may really be 1.
	if op == hclsyntax.OpEqual || op == hclsyntax.OpNotEqual {
		_, leftText := operands[0].(Text)
		_, rightText := operands[1].(Text)
		if leftText != rightText && !slices.ContainsFunc(operands, isNull) && String(operands[0]) == String(operands[1]) {
			return Unknown
		}
	}
	return callExact(op.Impl, operands)
}

func (s Scope) object(e *hclsyntax.ObjectConsExpr) Value {
	var object mapBuilder
	for _, item := range e.Items {
		object.set(s.Eval(item.KeyExpr), s.Eval(item.ValueExpr), true)
	}
	return object.build()
}

func (s Scope) splat(e *hclsyntax.SplatExpr) Value {
	each := func(item Value) Value {
		inner := s
		inner.bound = &binding{symbol: e.Item, value: item, outer: s.bound}
		return inner.Eval(e.Each)
	}
	return Map(s.Eval(e.Source), func(source Value) Value {
		list, ok := source.(*Collection)
		if !ok || list.Map {
			return &Collection{Items: []Value{each(source)}, Loose: true}
		}
		result := &Collection{Loose: list.Loose}
		for _, item := range list.Items {
			result.Items = append(result.Items, each(item))
		}
		return result
	})
}

// Elements lists what a loop over an expression may see, and whether that is exactly what it sees.
func (s Scope) Elements(expr hclsyntax.Expression) (elements []Element, exact bool) {
	elements, exact = Elements(s.Eval(expr))
	if len(elements) == 1 && overflows(elements[0].Value) {
		elements[0].Value = s.budget.Admit(Overflow)
	}
	return elements, exact
}

func (s Scope) loop(e *hclsyntax.ForExpr) Value {
	elements, exact := s.Elements(e.CollExpr)
	list, object := &Collection{Loose: !exact}, mapBuilder{loose: !exact}
	for _, element := range elements {
		iteration, certain := s.With(e.ValVar, element.Value), exact
		if e.KeyVar != "" {
			iteration = iteration.With(e.KeyVar, element.Key)
		}
		if e.CondExpr != nil {
			keep, known := Truth(iteration.Eval(e.CondExpr))
			if known && !keep {
				continue
			}
			certain = certain && known
		}
		switch value := iteration.Eval(e.ValExpr); {
		case e.KeyExpr == nil:
			list.Items, list.Loose = append(list.Items, value), list.Loose || !certain
		case e.Group:
			object.set(iteration.Eval(e.KeyExpr), &Collection{Items: []Value{value}, Loose: true}, false)
		default:
			object.set(iteration.Eval(e.KeyExpr), value, certain)
		}
	}
	if e.KeyExpr != nil {
		return object.build()
	}
	return list
}

func (s Scope) call(e *hclsyntax.FunctionCallExpr) Value {
	args := s.evalAll(e.Args)
	if last := len(args) - 1; e.ExpandFinal && last >= 0 {
		elements, exact := Elements(args[last])
		if !exact && e.Name != "merge" && e.Name != "concat" {
			return Unknown
		}
		args = args[:last]
		for _, element := range elements {
			if !exact {
				element.Value = Either(element.Value, Null)
			}
			args = append(args, element.Value)
		}
	}
	if s.host != nil {
		if result, ok := s.host.Call(e.Name, args); ok {
			return result
		}
	}
	return Call(e.Name, args...)
}

// A Memo holds named values that are evaluated once, when first needed. One that needs itself is Unknown.
type Memo map[string]Value

// Get returns the named value, computing it if need be.
func (m Memo) Get(name string, compute func() Value) Value {
	if _, ok := m[name]; !ok {
		m[name] = Unknown
		m[name] = compute()
	}
	return m[name]
}
