// Package assets holds what rdma-setup knows, as data: drivers, kernel options, packages, explanations and templates.
// A new card or distribution is an edit to one of these tables.
package assets

import (
	"bytes"
	"embed"
	"fmt"
	"strings"
	"sync"
	"text/template"

	"github.com/pelletier/go-toml/v2"
)

//go:embed *.toml *.html templates sample messages
var files embed.FS

// Text returns an embedded file. A wrong name is a bug, which the tests of the caller meet first.
func Text(name string) string {
	data, err := files.ReadFile(name)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// Table returns a function that decodes an embedded TOML table on first use. A key that T lacks is a bug.
func Table[T any](name string) func() *T {
	return sync.OnceValue(func() *T {
		table := new(T)
		if err := toml.NewDecoder(strings.NewReader(Text(name))).DisallowUnknownFields().Decode(table); err != nil {
			panic(fmt.Errorf("%s: %w", name, err))
		}
		return table
	})
}

// EarlyTable is for a table that every command needs. It is decoded at once, beside the rest of the program's start.
func EarlyTable[T any](name string) func() *T {
	table := Table[T](name)
	go table()
	return table
}

// Render fills in one of the templates.
func Render(name string, data any) string {
	var out bytes.Buffer
	parsed := template.Must(template.New(name).Option("missingkey=error").Parse(Text("templates/" + name)))
	if err := parsed.Execute(&out, data); err != nil {
		panic(err)
	}
	return out.String()
}

var explanations = EarlyTable[map[string]string]("explanations.toml")

// Explanation returns the newcomer's explanation of a topic.
func Explanation(topic string) string { return strings.TrimSpace((*explanations())[topic]) }
