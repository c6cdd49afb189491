package steps

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/internal/system/text"
)

const answersVersion = 1

// Answers holds what was chosen, under keys such as "kernel.features". A single value is a list of one.
type Answers map[string][]string

// key describes one answer that a step can take.
type key struct {
	name    string
	about   string
	list    bool
	allowed []string           // the possible values, where they are fixed
	check   func(string) error // vets any other value
	perNode bool               // never passed on to another node
}

// optional lets a value also be empty.
func optional(check func(string) error) func(string) error {
	return func(value string) error {
		if value == "" {
			return nil
		}
		return check(value)
	}
}

func keys() []key {
	var all []key
	for _, s := range ordered {
		all = append(all, s.describe().keys...)
	}
	return all
}

func keyNamed(name string) (key, error) {
	var names []string
	for _, k := range keys() {
		if k.name == name {
			return k, nil
		}
		names = append(names, k.name)
	}
	return key{}, fmt.Errorf("unknown key %q; %s", name, text.Suggest(name, names))
}

// accept vets a value, and returns it in its proper spelling.
func (k key) accept(value string) (string, error) {
	value = strings.TrimSpace(value)
	if k.allowed == nil {
		if err := k.check(value); err != nil {
			return "", fmt.Errorf("%s: %w", k.name, err)
		}
		return value, nil
	}
	if lower := strings.ToLower(value); slices.Contains(k.allowed, lower) {
		return lower, nil
	}
	return "", fmt.Errorf("%s cannot be %q; %s", k.name, value, text.Suggest(strings.ToLower(value), k.allowed))
}

// portable spells the answers as a file for the next node.
func (a Answers) portable() string {
	var file strings.Builder
	fmt.Fprintf(&file, "# Answers for \"rdma-setup apply --answers FILE --yes\". A missing one takes the recommended choice.\nversion = %d\n", answersVersion)
	table := ""
	for _, k := range keys() {
		values, given := a[k.name]
		if !given || k.perNode {
			continue
		}
		section, name, _ := strings.Cut(k.name, ".")
		if section != table {
			table = section
			fmt.Fprintf(&file, "\n[%s]\n", table)
		}
		quoted := make([]string, len(values))
		for i, value := range values {
			quoted[i] = strconv.Quote(value)
		}
		value := strings.Join(quoted, ", ")
		if k.list {
			value = "[" + value + "]"
		}
		fmt.Fprintf(&file, "# %s\n%s = %s\n", k.about, name, value)
	}
	return file.String()
}
