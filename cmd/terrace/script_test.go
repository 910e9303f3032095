package main

import (
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/terrace/terrace/internal/testkit/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"terrace": main})
}

func TestScripts(t *testing.T) {
	environ := testenv.Environ(t)
	testscript.Run(t, testscript.Params{Dir: "testdata/script", Setup: func(env *testscript.Env) error {
		for _, variable := range environ {
			if !strings.HasPrefix(variable, "PATH=") {
				env.Vars = append(env.Vars, variable)
			}
		}
		return nil
	}})
}
