package demo

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/terrace/terrace/internal/server"
	"github.com/terrace/terrace/internal/testkit/browsertest"
	"github.com/terrace/terrace/internal/testkit/testenv"
)

func serve(t *testing.T) (address string) {
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(stop)
	world, err := Start(ctx, server.Process{Log: slog.New(slog.DiscardHandler), Environ: testenv.Environ(t)}, true)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(world.Close)
	if err := world.Build(ctx); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	stage, ended := NewStage(world), make(chan error)
	go func() { ended <- stage.Serve(ctx, listener) }()
	t.Cleanup(func() {
		if stop(); <-ended != nil {
			t.Error("the page did not stop cleanly")
		}
	})
	return "http://" + listener.Addr().String()
}

func TestAVisitorPlaysThePullRequest(t *testing.T) {
	address, b := serve(t), browsertest.Start(t)
	b.Open(address)
	b.See("12 units planned")
	b.Look("demo")
	b.Search("/apply prod <b>" + kb.Enter)
	b.See("/apply prod <b>")
	b.Click("button[value=push]")
	b.Await(`document.querySelector(".post").innerText.includes("10.20.5.0") && document.body.innerText.includes("12 ` +
		`units planned")`)
	b.Click("button[value=approve]")
	b.See("approved: /apply dev")
	b.Click("button[value='/apply dev']")
	b.See("Applied dev")
	b.Look("demo-applied")

	b.Click("#checks a")
	b.Click("button[value=reviewer]")
	b.See("approved: /apply staging")
	b.Click(".grid .unit")
	b.See("forces replacement")
	b.Click("#views a:nth-child(3)")
	b.Await(`document.querySelector("#log").innerText.includes("Apply complete")`)
	b.Click(".tabs a:last-child")
	b.Await(`document.querySelector(".box.previewed").textContent.includes("preview")`)
	b.Click(".top nav a:nth-of-type(2)")
	b.See("3 units of #2")
	b.See("approved by reviewer")

	b.UsePhone()
	b.Open(address)
	for _, environment := range []string{"staging", "prod"} {
		b.Click("button[value='/apply " + environment + "']")
		b.See("Applied " + environment)
		b.SeeOnScreen("#posts > :last-child")
	}
	b.Click("button[value=merge]")
	b.Click("button[value=again]")
	b.See("Move the east subnet to 10.20.6.0/24 #3")
}

func TestOtherSitesCannotPlay(t *testing.T) {
	const address = "127.0.0.1:8000"
	handler := (&Stage{}).handler(address) // with no pull request, anything that got through would panic
	for _, c := range []struct {
		method, host, header, value, form string
		want                              int
	}{
		{http.MethodPost, address, "Sec-Fetch-Site", "cross-site", "do=approve", http.StatusForbidden},
		{http.MethodPost, address, "Sec-Fetch-Site", "same-site", "do=approve", http.StatusForbidden},
		{http.MethodPost, address, "Origin", "https://site.invalid", "do=approve", http.StatusForbidden},
		{
			http.MethodPost, "rebound.invalid:8000", "Sec-Fetch-Site", "same-origin", "do=approve",
			http.StatusMisdirectedRequest,
		},
		{http.MethodGet, "rebound.invalid:8000", "Sec-Fetch-Site", "same-origin", "", http.StatusMisdirectedRequest},
		{
			http.MethodPost, address, "Sec-Fetch-Site", "same-origin", "comment=" + strings.Repeat("x", maxForm),
			http.StatusBadRequest,
		},
	} {
		request, got := httptest.NewRequest(c.method, "http://"+c.host+"/", strings.NewReader(c.form)), httptest.NewRecorder()
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set(c.header, c.value)
		if handler.ServeHTTP(got, request); got.Code != c.want {
			t.Errorf("%s to %s with %s: %d, want %d", c.method, c.host, c.value, got.Code, c.want)
		}
	}
}
