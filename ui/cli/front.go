package cli

import (
	"context"
	"encoding/json"
	"io"
	"os"

	"golang.org/x/term"

	"rdma-setup/steps/step"
	"rdma-setup/ui"
)

type walkFunc func(context.Context, step.Front) error

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// canAsk reports whether there is anybody to put a question to.
func (a *app) canAsk() bool { return a.plain || isTerminal(a.stdin) && isTerminal(a.stdout) }

func (a *app) lineByLine() bool { return a.plain || os.Getenv("TERM") == "dumb" }

// attend runs a walk in front of somebody. Where there is nobody, the error names what to use instead.
func (a *app) attend(ctx context.Context, instead string, work walkFunc) error {
	switch {
	case !a.canAsk():
		return usagef("there is no terminal to ask questions on; use %s, or --plain to answer line by line", instead)
	case a.lineByLine():
		return work(ctx, ui.Plain(a.stdin, a.stdout))
	}
	return ui.RunWizard(ctx, work)
}

// withFront runs work in front of somebody, or else unattended.
func (a *app) withFront(ctx context.Context, attended bool, instead string, work walkFunc) error {
	if attended {
		return a.attend(ctx, instead, work)
	}
	return work(ctx, a.unattended())
}

// unattended reports progress on stderr, and keeps stdout for the result.
func (a *app) unattended() step.Front {
	if a.json {
		return ui.Unattended(a.stderr, a.stderr)
	}
	return ui.Unattended(a.stderr, a.stdout)
}

// fields is a JSON result.
type fields map[string]any

func printJSON(out io.Writer, result fields) error {
	result["schema"] = 1
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// list keeps an empty list from being printed as null.
func list[T any](items []T) []T { return append([]T{}, items...) }
