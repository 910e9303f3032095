package record

// These helpers convert between the gate's types and their stored forms.

func each[A, B any](items []A, convert func(A) B) []B {
	if len(items) == 0 {
		return nil
	}
	converted := make([]B, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// eachValue never returns nil, so that its result can be written to.
func eachValue[K comparable, A, B any](items map[K]A, convert func(A) B) map[K]B {
	converted := make(map[K]B, len(items))
	for key, item := range items {
		converted[key] = convert(item)
	}
	return converted
}

func optional[A, B any](item *A, convert func(A) B) *B {
	if item == nil {
		return nil
	}
	return new(convert(*item))
}

func orEmpty[K comparable, V any](items map[K]V) map[K]V {
	if items == nil {
		return map[K]V{}
	}
	return items
}
