// Package catalog holds a list of steps, and derives from their declarations all the lists that the program needs:
// names, answer keys, risks, queries and failures.
package catalog

import (
	"slices"

	"rdma-setup/steps/step"
)

// Catalog is a list of steps whose declarations have been checked. The required steps come before the optional ones.
type Catalog struct {
	Steps []step.Step
}

// New checks the steps' declarations. The steps keep their order, except that optional ones go to the end.
func New(steps ...step.Step) (*Catalog, error) {
	required := slices.DeleteFunc(slices.Clone(steps), func(s step.Step) bool { return s.Optional })
	optional := slices.DeleteFunc(slices.Clone(steps), func(s step.Step) bool { return !s.Optional })
	c := &Catalog{Steps: slices.Concat(required, optional)}
	if err := c.validate(); err != nil {
		return nil, err
	}
	return c, nil
}

// Names lists the steps in order.
func (c *Catalog) Names() []string { return c.NamesWhere(func(step.Step) bool { return true }) }

// NamesWhere lists the steps that match.
func (c *Catalog) NamesWhere(match func(step.Step) bool) []string {
	var names []string
	for _, s := range c.Steps {
		if match(s) {
			names = append(names, s.Name)
		}
	}
	return names
}

// Optional lists the optional steps.
func (c *Catalog) Optional() []string {
	return c.NamesWhere(func(s step.Step) bool { return s.Optional })
}

// Measuring lists the steps that measure traffic.
func (c *Catalog) Measuring() []string {
	return c.NamesWhere(func(s step.Step) bool { return s.Measures })
}

// Index is a step's place in the list, or -1.
func (c *Catalog) Index(name string) int {
	return slices.IndexFunc(c.Steps, func(s step.Step) bool { return s.Name == name })
}

// Queries lists the read-only programs that any of the steps may run.
func (c *Catalog) Queries() []step.Query {
	var queries []step.Query
	for _, s := range c.Steps {
		queries = append(queries, s.Queries...)
	}
	return queries
}

// BuiltOn lists the steps that need any of the named ones, directly or not.
func (c *Catalog) BuiltOn(names ...string) (later []string) {
	for _, s := range c.Steps {
		if slices.ContainsFunc(s.Needs, func(need string) bool { return slices.Contains(names, need) || slices.Contains(later, need) }) {
			later = append(later, s.Name)
		}
	}
	return later
}

// Titles gives the titles of some steps.
func (c *Catalog) Titles(names []string) (titles []string) {
	for _, s := range c.Steps {
		if slices.Contains(names, s.Name) {
			titles = append(titles, s.Title)
		}
	}
	return titles
}
