// Package summarizer turns Terraform plans into one report that a person can review in a minute.
package summarizer

import "github.com/terrace/terrace/summarizer/risk"

type Rule = risk.Rule

type Counts struct{ Create, Update, Replace, Delete, Import, Move, Forget int }
type Plan struct {
	Counts   Counts
	Errored  bool
	NewState bool
	Digest   string
}

func Read(planJSON, key []byte) (*Plan, error)   { panic("summarizer: lands next") }
func (p *Plan) HasChanges() bool                 { panic("summarizer: lands next") }
func (p *Plan) ChangedOutputs() []string         { panic("summarizer: lands next") }
func (p *Plan) CreateOnly() bool                 { panic("summarizer: lands next") }
func (p *Plan) Shape() string                    { panic("summarizer: lands next") }
func (p *Plan) RemainderOf(approved *Plan) bool  { panic("summarizer: lands next") }
func Secrets(planJSON []byte) []string           { panic("summarizer: lands next") }
func Scrub(text string, secrets []string) string { panic("summarizer: lands next") }
func Code(s string) string                       { panic("summarizer: lands next") }
func Fence(s string) string                      { panic("summarizer: lands next") }

type Report struct{}
type Danger struct{ Unit, Module, Type, Name, Address, Reason string }

func Build(Input) *Report                    { panic("summarizer: lands next") }
func (r *Report) Headline() string           { panic("summarizer: lands next") }
func (r *Report) Markdown(budget int) string { panic("summarizer: lands next") }
func (r *Report) Details(budget int) string  { panic("summarizer: lands next") }
func (r *Report) Text(colour bool) string    { panic("summarizer: lands next") }
func (r *Report) JSON() ([]byte, error)      { panic("summarizer: lands next") }
func (r *Report) Dangers() []Danger          { panic("summarizer: lands next") }
