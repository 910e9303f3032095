package web

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestASealOpensOnlyUnderItsNameAndInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSessions(nil, make([]byte, 32), false)
		sealed := s.seal("mine", []byte("data"), sessionLife)
		time.Sleep(sessionLife - time.Second)
		if data, ok := s.open("mine", sealed); !ok || string(data) != "data" {
			t.Errorf("opened %q, %t", data, ok)
		}
		if _, ok := s.open("yours", sealed); ok {
			t.Error("it opens under another name")
		}
		time.Sleep(time.Second)
		if _, ok := s.open("mine", sealed); ok {
			t.Error("it opens after its time")
		}
	})
}
