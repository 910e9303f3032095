package changeset

import (
	"github.com/terrace/terrace/deploy"
	"github.com/terrace/terrace/planner"
	"github.com/terrace/terrace/summarizer"
)

// A Read is a unit's use of another's outputs, with the blocks through which it reads them.
type Read struct {
	summarizer.StateRead
	Sites []planner.ReadSite
}

func readsOf(candidate *deploy.Candidate, report summarizer.Unit) (reads []Read) {
	for _, read := range report.Reads {
		reads = append(reads, Read{read, candidate.Repo.ReadSites(candidate.Spec.ID, read.Upstream)})
	}
	return reads
}

// listReaders returns the candidates that are not changed, but read outputs.
func listReaders(candidates []*deploy.Candidate) (readers []Change) {
	names := namesOf(candidates)
	for _, candidate := range candidates {
		if report := candidate.Describe(names); !candidate.Changed && len(report.Reads) > 0 {
			reader := Change{Inputs: candidate.Inputs(), Report: report, Reads: readsOf(candidate, report)}
			reader.Unit = candidate.Spec
			readers = append(readers, reader)
		}
	}
	return readers
}

func namesOf(candidates []*deploy.Candidate) map[deploy.State]string {
	names := map[deploy.State]string{}
	for _, candidate := range candidates {
		names[candidate.State] = candidate.ID()
	}
	return names
}
