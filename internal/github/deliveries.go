package github

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// Delivery is one attempt to send a webhook. Attempts at the same event share a GUID.
type Delivery struct {
	ID     int64
	GUID   string
	Event  string
	At     time.Time `json:"delivered_at"`
	Status string    // GitHub's words for the outcome
	Code   int       `json:"status_code"`
}

// OK reports whether the webhook was taken.
func (d Delivery) OK() bool { return d.Code/100 == 2 }

// Deliveries lists attempts since a time, newest first, and at most limit of them.
func (a *App) Deliveries(ctx context.Context, since time.Time, limit int) ([]Delivery, error) {
	var deliveries []Delivery
	for d, err := range items[Delivery](ctx, a.api, "app/hook/deliveries", "") {
		if err != nil {
			return nil, err
		}
		if d.At.Before(since.Truncate(time.Second)) {
			break
		}
		if deliveries = append(deliveries, d); len(deliveries) == limit {
			break
		}
	}
	return deliveries, nil
}

// Redeliver asks GitHub to send again, oldest first, every event since a time that never got through.
// It returns how many it asked for.
func (a *App) Redeliver(ctx context.Context, since time.Time) (int, error) {
	deliveries, err := a.Deliveries(ctx, since, pageSize*maxPages)
	if err != nil {
		return 0, err
	}
	settled := map[string]bool{}
	for _, d := range deliveries {
		// A body that was refused for what it is would be refused again.
		if d.OK() || d.Code == http.StatusBadRequest || d.Code == http.StatusRequestEntityTooLarge {
			settled[d.GUID] = true
		}
	}
	asked := 0
	for _, d := range slices.Backward(deliveries) {
		if settled[d.GUID] {
			continue
		}
		settled[d.GUID] = true
		switch err := a.api.do(ctx, http.MethodPost, fmt.Sprintf("app/hook/deliveries/%d/attempts", d.ID), nil, nil); {
		case err == nil:
			asked++
		case Status(err)/100 != 4: // one that is too old to resend must not hold up the rest
			return asked, err
		}
	}
	return asked, nil
}

// WebhookURL is where GitHub sends the App's webhooks.
func (a *App) WebhookURL(ctx context.Context) (string, error) {
	config, err := get[struct{ URL string }](ctx, a.api, "app/hook/config")
	return config.URL, err
}
