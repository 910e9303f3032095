package queue

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// The channel and its topics are also named in lua/.
const (
	signalChannel = "terrace:signals"

	topicJobs    = "jobs"
	topicCancel  = "cancel"
	topicInbox   = "inbox"
	topicReplies = "replies"
)

// signals shares one subscription among all that wait in a process. A signal says only "look again".
type signals struct {
	subscription *redis.PubSub
	listening    sync.Once

	mu      sync.Mutex
	waiting map[string]chan struct{}
}

func newSignals(client redis.UniversalClient) *signals {
	return &signals{subscription: client.Subscribe(context.Background()), waiting: map[string]chan struct{}{}}
}

// next returns a channel that is closed at the topic's next signal.
func (s *signals) next(topic string) <-chan struct{} {
	s.listening.Do(func() { go s.listen() })
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting[topic] == nil {
		s.waiting[topic] = make(chan struct{})
	}
	return s.waiting[topic]
}

func (s *signals) listen() {
	_ = s.subscription.Subscribe(context.Background(), signalChannel) // go-redis remembers it, and keeps reconnecting
	for event := range s.subscription.ChannelWithSubscriptions(redis.WithChannelHealthCheckInterval(15 * time.Second)) {
		message, _ := event.(*redis.Message) // nil for a new subscription, before which anything may have been missed
		s.mu.Lock()
		for topic, waiters := range s.waiting {
			if message == nil || message.Payload == topic {
				close(waiters)
				delete(s.waiting, topic)
			}
		}
		s.mu.Unlock()
	}
}

func (s *signals) close() error { return s.subscription.Close() }
