package catalog

import (
	"context"
	"slices"
	"strings"
	"testing"

	"rdma-setup/steps/step"
)

func named(name string) step.Step {
	plan := func(context.Context, *step.Look) (step.Plan, error) { return step.Plan{}, nil }
	return step.Step{Name: name, Title: name, Purpose: "x", Explanation: "x", Plan: plan}
}

func TestOptionalStepsComeLast(t *testing.T) {
	extra := named("extra")
	extra.Optional = true
	c, err := New(named("a"), extra, named("site"))
	if err != nil || !slices.Equal(c.Names(), []string{"a", "site", "extra"}) {
		t.Error(c, err)
	}
}

func TestAWrongDeclarationIsNamedAtStartUp(t *testing.T) {
	for want, spoil := range map[string]func(*step.Step){
		"lower-case word":  func(s *step.Step) { s.Name = "My Step" },
		"is taken":         func(s *step.Step) { s.Name = "first" },
		"needs a title":    func(s *step.Step) { s.Plan = nil },
		`it needs "later"`: func(s *step.Step) { s.Needs = []string{"later"} },
		"must be named":    func(s *step.Step) { s.Keys = []step.Key{step.TextKey{Name: "first.stolen"}} },
		"twice": func(s *step.Step) {
			s.Keys = []step.Key{step.TextKey{Name: "second.a"}, step.ListKey{Name: "second.a"}}
		},
		"each query needs":    func(s *step.Step) { s.Queries = []step.Query{{Deadline: 1}} },
		"a risk's name":       func(s *step.Step) { s.Risks = []step.Risk{{Name: "a,b"}} },
		"its placement needs": func(s *step.Step) { s.Cluster.Placement = &step.Placement{} },
	} {
		second := named("second")
		spoil(&second)
		if _, err := New(named("first"), second, named("later")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
