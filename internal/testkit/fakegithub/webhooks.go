package fakegithub

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Delivery is one attempt to send a webhook.
type Delivery struct {
	ID                  int64
	GUID, Event, Action string
	Body                []byte
	At                  time.Time
	Status              int // 0 if nothing answered
	Redelivery          bool

	dropped bool
}

type fate int

const (
	dropped fate = iota
	lost
	repeated
)

type hooks struct {
	urls    []string
	sent    int
	pending []Delivery // raised by the action under way
	fates   []fate     // of people's next webhooks
	holding bool
	held    []Delivery
	log     []Delivery
	closed  bool
}

var hookClient = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 16}}

// SetWebhook says where webhooks go. Several addresses take turns, as behind a load balancer.
func (g *GitHub) SetWebhook(urls ...string) { g.locked(func() { g.hooks.urls = urls }) }

// DropWebhooks fails the next n webhooks of people's actions. They are logged, and can be redelivered.
func (g *GitHub) DropWebhooks(n int) { g.doom(n, dropped) }

// LoseWebhooks makes the next n webhooks of people's actions vanish without a trace.
func (g *GitHub) LoseWebhooks(n int) { g.doom(n, lost) }

// RepeatWebhooks sends the next n webhooks of people's actions twice.
func (g *GitHub) RepeatWebhooks(n int) { g.doom(n, repeated) }

func (g *GitHub) doom(n int, f fate) {
	g.locked(func() { g.hooks.fates = append(g.hooks.fates, slices.Repeat([]fate{f}, n)...) })
}

// HoldWebhooks keeps back the webhooks of people's actions until the function it returns is called.
// That hands them over, to be given to Deliver in any order.
func (g *GitHub) HoldWebhooks() (stop func() []Delivery) {
	g.locked(func() { g.hooks.holding = true })
	return func() (held []Delivery) {
		g.locked(func() { held, g.hooks.held, g.hooks.holding = g.hooks.held, nil, false })
		return held
	}
}

// Deliver sends held webhooks, or logged ones again.
func (g *GitHub) Deliver(deliveries ...Delivery) { g.deliver(deliveries...) }

// Deliveries is the log of attempts, oldest first.
func (g *GitHub) Deliveries() []Delivery {
	return view(g, func() []Delivery { return slices.Clone(g.hooks.log) })
}

// raise queues a webhook, if the App is installed there and subscribes to the event.
func (r *Repo) raise(event, action, by string, payload object) {
	g := r.hub
	in := g.installationOf(r.owner)
	if in == nil || in.suspended || len(g.hooks.urls) == 0 || !slices.Contains(g.app.manifest.Events, event) {
		return
	}
	payload["repository"], payload["sender"], payload["installation"] = r.json(), g.userJSON(by), object{"id": in.id}
	if action != "" {
		payload["action"] = action
	}
	body, _ := json.Marshal(payload) // only plain values reach it
	g.hooks.pending = append(g.hooks.pending, Delivery{GUID: rand.Text(), Event: event, Action: action, Body: body})
}

func (h *hooks) take() (pending []Delivery) {
	pending, h.pending = h.pending, nil
	return pending
}

func (h *hooks) disturb(raised []Delivery) (due []Delivery) {
	for _, d := range raised {
		if len(h.fates) == 0 {
			due = append(due, d)
			continue
		}
		switch h.fates[0] {
		case dropped:
			d.dropped = true
			due = append(due, d)
		case repeated:
			due = append(due, d, d)
		case lost:
		}
		h.fates = h.fates[1:]
	}
	if h.holding {
		h.held = append(h.held, due...)
		return nil
	}
	return due
}

// deliverLater is for what the App itself causes, which must not wait for its own webhooks.
func (g *GitHub) deliverLater(deliveries ...Delivery) {
	if len(deliveries) > 0 && !g.hooks.closed {
		g.background.Go(func() { g.deliver(deliveries...) })
	}
}

func (g *GitHub) deliver(deliveries ...Delivery) {
	for _, d := range deliveries {
		var url string
		var app App
		g.locked(func() {
			if h := &g.hooks; len(h.urls) > 0 && !h.closed {
				url, app = h.urls[h.sent%len(h.urls)], g.app.App
				h.sent++
			}
		})
		if d.Status = 0; url != "" && !d.dropped {
			d.Status = post(url, app, d)
		}
		g.locked(func() {
			d.Redelivery = d.ID != 0
			d.ID, d.At, d.dropped = g.nextID(), g.now(), false
			g.hooks.log = append(g.hooks.log, d)
		})
	}
}

func post(url string, app App, d Delivery) (status int) {
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(d.Body))
	// A manifest may name any address, but nothing that the stand-in sends leaves this machine.
	if err != nil || !isLoopback(request.URL.Hostname()) {
		return 0
	}
	mac := hmac.New(sha256.New, []byte(app.WebhookSecret))
	mac.Write(d.Body)
	for name, value := range map[string]string{
		"Content-Type": "application/json", "User-Agent": "GitHub-Hookshot/stand-in",
		"X-GitHub-Event": d.Event, "X-GitHub-Delivery": d.GUID, "X-Hub-Signature-256": fmt.Sprintf("sha256=%x", mac.Sum(nil)),
		"X-GitHub-Hook-Installation-Target-Type": "integration",
		"X-GitHub-Hook-Installation-Target-ID":   strconv.FormatInt(app.ID, 10),
	} {
		request.Header.Set(name, value)
	}
	response, err := hookClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func (c *call) getHookConfig() reply {
	config := object{"content_type": "json", "secret": "********"}
	if len(c.hooks.urls) > 0 {
		config["url"] = c.hooks.urls[0]
	}
	return reply{http.StatusOK, config}
}

func (c *call) listDeliveries() reply {
	before, err := strconv.ParseInt(strings.TrimPrefix(c.query("cursor"), "v1_"), 10, 64)
	page := filter(c.hooks.log, func(d Delivery) bool { return err != nil || d.ID < before })
	slices.Reverse(page)
	if size := c.pageSize(); len(page) > size {
		page = page[:size]
		c.linkNext("cursor", fmt.Sprintf("v1_%d", page[size-1].ID))
	}
	return reply{http.StatusOK, each(page, Delivery.json)}
}

func (d Delivery) json() object {
	status := "OK"
	if d.Status == 0 {
		status = "failed to connect to host"
	} else if d.Status/100 != 2 {
		status = fmt.Sprint("Invalid HTTP Response: ", d.Status)
	}
	return object{
		"id": d.ID, "guid": d.GUID, "event": d.Event, "action": orNull(d.Action), "delivered_at": d.At,
		"redelivery": d.Redelivery, "status": status, "status_code": d.Status,
	}
}

func (c *call) redeliver() reply {
	i := slices.IndexFunc(c.hooks.log, func(d Delivery) bool { return d.ID == c.number("id") })
	if i < 0 {
		return notFound
	}
	if c.now().Sub(c.hooks.log[i].At) > 72*time.Hour {
		return invalid("The delivery is too old")
	}
	c.deliverLater(c.hooks.log[i])
	return reply{http.StatusAccepted, object{}}
}
