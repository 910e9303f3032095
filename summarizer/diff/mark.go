package diff

// A mask is what Terraform puts beside a value: true, false, or a tree shaped like the value.

func isTrue(mask Value) bool { return mask.Kind == Bool && mask.Text == "true" }

// MarkUnknown puts an unknown value wherever the mask is true, adding the attributes that Terraform left out.
func (v *Value) MarkUnknown(mask Value) {
	if !mask.Any(isTrue) {
		return
	}
	if v.Kind == Null {
		v.Kind = mask.Kind
	}
	switch {
	case isTrue(mask):
		*v = Value{Kind: Unknown, Key: v.Key}
	case v.Kind == Object && mask.Kind == Object:
		items := make([]Value, 0, max(len(v.Items), len(mask.Items)))
		Zip(*v, mask, func(key string, item, mask Value) {
			item.Key = key
			item.MarkUnknown(mask)
			items = append(items, item)
		})
		v.Items = items
	case v.Kind == List && mask.Kind == List:
		for i, mask := range mask.Items {
			if i == len(v.Items) {
				v.Items = append(v.Items, Value{})
			}
			v.Items[i].MarkUnknown(mask)
		}
	}
}

// MarkSecret makes secret what the mask marks. Where their shapes disagree, the whole value is secret.
func (v *Value) MarkSecret(mask Value) {
	switch {
	case v.Kind == Null || v.Kind == Unknown || !mask.Any(isTrue):
	case v.Kind != mask.Kind || !v.IsContainer():
		v.Secret = true
	case v.Kind == List:
		for i := range min(len(v.Items), len(mask.Items)) {
			v.Items[i].MarkSecret(mask.Items[i])
		}
	default:
		for i := range v.Items {
			v.Items[i].MarkSecret(mask.Get(v.Items[i].Key))
		}
	}
}

// Conceal makes secret each scalar whose text holds a secret, and each object with such a key.
func (v *Value) Conceal(holdsSecret func(string) bool) {
	if v.Secret {
		return
	}
	v.Secret = (v.Kind == String || v.Kind == Number && len(v.Text) >= 4) && holdsSecret(v.Text)
	for i := range v.Items {
		v.Items[i].Conceal(holdsSecret)
		v.Secret = v.Secret || v.Kind == Object && len(v.Items[i].Key) >= 4 && holdsSecret(v.Items[i].Key)
	}
}

// IsSecret is the test for Any that finds secrets.
func IsSecret(v Value) bool { return v.Secret }
