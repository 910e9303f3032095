package webhook

import (
	"time"

	"github.com/terrace/terrace/internal/github"
)

// Event says where to look. These are stored, with these fields beside Delivery, Repo and Sender:
//
//	pull_request         Pull, Head; Before on "synchronize". "edited" is always a change of base
//	pull_request_review  Pull, Head, Review: "submitted" (but no mere comment) or "dismissed"
//	issue_comment        Pull, Comment: "created" by a person, and a command or a try at one
//	issue_comment        Pull, and no Comment: someone "edited" or "deleted" a comment of Terrace's
//	push                 Branch, Head, Before, DefaultBranch
//	merge_group          Group, Head: "checks_requested"
//	check_run            Head, Check: ours is "rerequested", or another app's is "completed"
//	check_suite          Head: ours is "rerequested"
//	status               Head, Check: a commit status has a result
//
// The last three have Pull only if the payload names exactly one; otherwise look for Head.
type Event struct {
	Delivery      string
	Name          string
	Action        string `json:",omitempty"`
	Repo          github.RepoID
	Sender        github.User
	Pull          int            `json:",omitempty"`
	Head          string         `json:",omitempty"`
	Before        string         `json:",omitempty"`
	Branch        string         `json:",omitempty"`
	DefaultBranch string         `json:",omitempty"`
	Check         string         `json:",omitempty"`
	Comment       *Comment       `json:",omitempty"`
	Review        *github.Review `json:",omitempty"`
	Group         *Group         `json:",omitempty"`
}

// Comment is a command as it was first written.
type Comment struct {
	ID     int64
	Body   string // only the line that ParseCommand reads
	At     time.Time
	Author github.User
}

// Group is a merge queue's candidate for the base branch.
type Group struct {
	Head, Base string // commits
	BaseBranch string
	Pull       int // the last pull request in it; 0 if the group's branch name does not say
}
