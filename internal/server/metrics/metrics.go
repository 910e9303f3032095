// Package metrics declares what Terrace tells Prometheus.
package metrics

import (
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/terrace/terrace/internal/github"
	"github.com/terrace/terrace/queue"
)

// Metrics are one process's counters.
type Metrics struct {
	Registry *prometheus.Registry
	Webhooks *prometheus.CounterVec
	Handled  *prometheus.CounterVec
	Passes   *prometheus.HistogramVec
	Jobs     *prometheus.HistogramVec
	Plans    *prometheus.CounterVec
}

// New registers the metrics. app is nil on a worker.
func New(jobs *queue.Jobs, app *github.App) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), live{jobs, app})
	with := promauto.With(registry)
	return &Metrics{
		Registry: registry,
		Webhooks: with.NewCounterVec(prometheus.CounterOpts{Name: "terrace_webhooks_total", Help: "Webhooks stored."}, []string{"event"}),
		Handled:  with.NewCounterVec(prometheus.CounterOpts{Name: "terrace_events_handled_total", Help: "Events acted on."}, []string{"event"}),
		Passes: with.NewHistogramVec(prometheus.HistogramOpts{Name: "terrace_review_seconds", Help: "Time of one pass over a mailbox."},
			[]string{"mailbox", "outcome"}),
		Jobs: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "terrace_job_seconds", Help: "Time of one job on a worker.", Buckets: prometheus.ExponentialBuckets(0.25, 2, 15),
		}, []string{"kind", "outcome"}),
		Plans: with.NewCounterVec(prometheus.CounterOpts{Name: "terrace_pushed_units_total", Help: "Units after a push, by whether their plan was reused."},
			[]string{"plan"}),
	}
}

// Outcome is the value of an "outcome" label.
func Outcome(failed bool) string {
	if failed {
		return "failed"
	}
	return "ok"
}

var (
	depth     = prometheus.NewDesc("terrace_queue_depth", "Jobs that wait for a worker.", []string{"environment"}, nil)
	age       = prometheus.NewDesc("terrace_queue_oldest_seconds", "Age of the oldest job that waits.", []string{"environment"}, nil)
	running   = prometheus.NewDesc("terrace_jobs_running", "Jobs on all workers.", nil, nil)
	inbox     = prometheus.NewDesc("terrace_inbox_depth", "Events stored and not yet handled.", nil, nil)
	remaining = prometheus.NewDesc("terrace_github_quota_remaining", "Requests left in this hour.", []string{"installation"}, nil)
	writes    = prometheus.NewDesc("terrace_github_writes_last_hour", "Writes to GitHub by this process.", []string{"installation"}, nil)
)

// live reads its values when it is scraped.
type live struct {
	jobs *queue.Jobs
	app  *github.App
}

func (live) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{depth, age, running, inbox, remaining, writes} {
		out <- desc
	}
}

func (l live) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	if l.app != nil {
		for installation, quota := range l.app.Quota() {
			gauge(remaining, float64(quota.Remaining), strconv.FormatInt(installation, 10))
			gauge(writes, float64(quota.WritesLastHour), strconv.FormatInt(installation, 10))
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	stats, err := l.jobs.Stats(ctx)
	if err != nil {
		out <- prometheus.NewInvalidMetric(depth, err)
		return
	}
	gauge(running, float64(stats.Running))
	gauge(inbox, float64(stats.Inbox))
	for lane, waiting := range stats.Lanes {
		gauge(depth, float64(waiting.Depth), lane)
		gauge(age, waiting.Oldest.Seconds(), lane)
	}
}
