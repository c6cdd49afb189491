package catalog

import (
	"fmt"
	"strings"

	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

const ownTable = "setup"

// Keys lists every answer key, in the order of the steps.
func (c *Catalog) Keys() []step.KeyInfo {
	var keys []step.KeyInfo
	for _, s := range c.Steps {
		for _, key := range s.Keys {
			keys = append(keys, key.Info())
		}
	}
	if optional := c.Optional(); len(optional) > 0 {
		own := step.ListKey{Name: step.OptionalKey, About: "the optional steps to run", Default: "Those that have an answer", Allowed: optional}
		keys = append(keys, own.Info())
	}
	return keys
}

// Key finds a key by its name. The error suggests what may have been meant.
func (c *Catalog) Key(name string) (step.KeyInfo, error) {
	var names []string
	for _, key := range c.Keys() {
		if key.Name == name {
			return key, nil
		}
		names = append(names, key.Name)
	}
	return step.KeyInfo{}, fmt.Errorf("unknown key %q; %s", name, text.Suggest(name, names))
}

// KeysWith lists the keys that have a role.
func (c *Catalog) KeysWith(role step.Role) []step.KeyInfo {
	var keys []step.KeyInfo
	for _, s := range c.Steps {
		for _, key := range s.Keys {
			if info := key.Info(); info.Role == role {
				keys = append(keys, info)
			}
		}
	}
	return keys
}

// AnswerFor answers the key that has a role. It is empty if no key has.
func (c *Catalog) AnswerFor(role step.Role, values ...string) step.Answers {
	answers := step.Answers{}
	for _, key := range c.KeysWith(role) {
		answers[key.Name] = append([]string{}, values...)
	}
	return answers
}

// AnswerWith finds the single answer of the key that has a role, or returns "".
func (c *Catalog) AnswerWith(role step.Role, answers step.Answers) string {
	for _, key := range c.KeysWith(role) {
		return step.First(answers[key.Name])
	}
	return ""
}

// StepOf names the step that a key belongs to.
func StepOf(key string) string {
	name, _, _ := strings.Cut(key, ".")
	return name
}
