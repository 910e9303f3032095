package english

import "testing"

func TestPlural(t *testing.T) {
	for _, c := range []struct {
		n          int
		noun, want string
	}{
		{0, "unit", "0 units"},
		{1, "policy", "1 policy"},
		{2, "policy", "2 policies"},
		{2, "destroy", "2 destroys"},
		{1234567, "day", "1,234,567 days"},
		{-100, "line", "-100 lines"},
	} {
		if got := Plural(c.n, c.noun); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestNearest(t *testing.T) {
	choices := []string{"", "dev", "plan", "production", "environments", "network@dev", "network@prod"}
	for word, want := range map[string]string{
		"PLAN": "plan", "pln": "plan", "paln": "plan", "edv": "dev", "prodution": "production",
		"envronmets": "environments", "network@prd": "network@prod", "": "", "play-it": "", "reaction": "",
	} {
		if got, ok := Nearest(word, choices); got != want || ok != (want != "") {
			t.Errorf("%q gives %q, %v; want %q", word, got, ok, want)
		}
	}
}
