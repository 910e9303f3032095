package queue

import (
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// fields reads a script's reply, a flat list of strings and numbers, from the front.
type fields []any

func fieldsOf(cmd *redis.Cmd) (fields, error) { return cmd.Slice() }

func (f *fields) next() any {
	if len(*f) == 0 {
		return nil
	}
	value := (*f)[0]
	*f = (*f)[1:]
	return value
}

func (f *fields) text() string {
	text, _ := f.next().(string)
	return text
}

func (f *fields) number() int {
	switch value := f.next().(type) {
	case int64:
		return int(value)
	case string:
		n, _ := strconv.Atoi(value)
		return n
	}
	return 0
}

func (f *fields) duration() time.Duration { return time.Duration(f.number()) * time.Millisecond }

func isClosed(err error) bool { return errors.Is(err, redis.ErrClosed) }
