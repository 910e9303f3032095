// Package browsertest drives a real Chromium for tests of pages on loopback.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

// Browser is one tab. Any failure, script error or breach of the content security policy ends the test.
type Browser struct {
	t   *testing.T
	ctx context.Context
}

// watch runs before each page's own script.
const watch = `window.faults = [];
addEventListener("error", (event) => faults.push(event.message));
addEventListener("unhandledrejection", (event) => faults.push(String(event.reason)));
addEventListener("securitypolicyviolation", (event) => faults.push("blocked by " + event.violatedDirective));`

// Start opens a browser that can reach nothing but 127.0.0.1.
func Start(t *testing.T) *Browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU, chromedp.WindowSize(1200, 800), chromedp.StartTimeout(time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	t.Cleanup(func() { _ = chromedp.Cancel(ctx) }) // lets it end its own processes; cancel kills it otherwise
	b := &Browser{t, ctx}
	b.check("starting Chromium", chromedp.Do(ctx))
	_, err := chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{
		Source: watch,
	})
	b.check("watching for faults", err)
	return b
}

func (b *Browser) check(what string, err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("%s: %v", what, err)
	}
}

// Open goes to an address.
func (b *Browser) Open(address string) {
	b.t.Helper()
	b.check("opening "+address, chromedp.Do(b.ctx, chromedp.Navigate(address)))
}

// UsePhone makes the screen as small as a phone's, until the next Look.
func (b *Browser) UsePhone() {
	b.t.Helper()
	b.check("resizing", chromedp.Do(b.ctx, chromedp.EmulateViewport(375, 667)))
}

// SeeOnScreen waits until the top of the first element that a selector matches is on the screen.
func (b *Browser) SeeOnScreen(selector string) {
	b.t.Helper()
	const onScreen = "(({top}) => top >= -1 && top < innerHeight - 20)(document.querySelector(%q).getBoundingClientRect())"
	b.Await(fmt.Sprintf(onScreen, selector))
}

// Click waits for the first element that a selector matches, and clicks it.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	b.Await(fmt.Sprintf("document.querySelector(%q).click() ?? true", selector))
}

// Type presses keys.
func (b *Browser) Type(keys string) {
	b.t.Helper()
	b.check("typing "+keys, chromedp.Do(b.ctx, chromedp.KeyEvent(keys)))
}

// Search presses the slash key, and types. The slash is sent as a bare key event, so that the page can intercept it.
func (b *Browser) Search(keys string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{
		Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/",
	})
	b.check("pressing /", err)
	b.Type(keys)
}

// Await waits, across navigations, until a JavaScript expression is true.
func (b *Browser) Await(expression string) {
	b.t.Helper()
	script := fmt.Sprintf(`document.readyState === "complete" && (%s) ? faults : null`, expression)
	for deadline := time.Now().Add(45 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		faults, err := chromedp.Run(b.ctx, chromedp.Evaluate[*[]string](script))
		switch {
		case err == nil && faults != nil && len(*faults) > 0:
			b.t.Fatalf("the page has faults: %q", *faults)
		case err == nil && faults != nil:
			return
		case time.Now().After(deadline):
			pageText := "location + '\\n' + document.body.innerText.slice(0, 3000)"
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](pageText))
			b.t.Fatalf("gave up waiting for %s (%v) at %s", expression, err, text)
		}
	}
}

// See waits until the page shows a text.
func (b *Browser) See(text string) {
	b.t.Helper()
	b.Await(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

// Look checks that the page fits a desk and a phone, in light and dark. If TEST_SCREENSHOTS names a directory,
// it saves a picture of each there.
func (b *Browser) Look(name string) {
	b.t.Helper()
	for _, screen := range []struct {
		name, scheme, text string
		width, height      int64
	}{
		{"phone", "light", "31, 35, 40", 375, 1100},
		{"dark", "dark", "230, 237, 243", 1200, 900},
		{"light", "light", "31, 35, 40", 1200, 900},
	} {
		b.check("resizing", chromedp.Do(b.ctx, chromedp.EmulateViewport(screen.width, screen.height)))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		})
		b.check("choosing the colours", err)
		b.Await(fmt.Sprintf(`innerWidth === %d && getComputedStyle(document.body).color === "rgb(%s)"`,
			screen.width, screen.text))
		if dir := os.Getenv("TEST_SCREENSHOTS"); dir != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			b.check("taking a picture", err)
			b.check("saving it", os.WriteFile(filepath.Join(dir, name+"-"+screen.name+".png"), picture, 0o644))
		}
		excess, err := chromedp.Run(b.ctx, chromedp.Evaluate[int]("document.documentElement.scrollWidth - innerWidth"))
		if b.check("measuring", err); excess > 0 {
			b.t.Errorf("%s is %d pixels too wide for the %s screen", name, excess, screen.name)
		}
	}
}
