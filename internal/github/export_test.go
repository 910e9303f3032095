package github

import "time"

func init() { firstBackoff = time.Millisecond }
