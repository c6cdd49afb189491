package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strings"
	"time"
)

// ErrUnknown means that a query could not be asked, so its subject is unknown, which is never a fault.
var ErrUnknown = errors.New("no program can be run on this view of the machine")

// Query is a read-only command line that a View may run.
type Query struct {
	// Words are the program, and then the arguments that make it read-only, in any order.
	Words    []string
	Deadline time.Duration
	// Sweep marks a query that loads the whole fabric. Its answer is reused within a run, and one node asks for a cluster.
	Sweep bool
	// AsCaller runs it as whoever has called sudo, as ssh must be for that person's keys.
	AsCaller bool
}

// AnyQuery allows every command line. It is for machines whose programs are stand-ins.
var AnyQuery = Query{Deadline: time.Minute}

func (q Query) allows(args []string) bool {
	if len(q.Words) == 0 {
		return true
	}
	// Distributions keep some programs, such as an MPI's, in folders of their own.
	if strings.HasPrefix(path.Clean(args[0]), "/usr/") && args[0] != q.Words[0] {
		args = append([]string{path.Base(args[0])}, args...)
	}
	return args[0] == q.Words[0] && !slices.ContainsFunc(q.Words, func(word string) bool { return !slices.Contains(args, word) })
}

// Allow returns a view of the same machine that may run the given queries too. A new view may run none.
func Allow(view *View, queries ...Query) *View {
	wider := *view
	wider.queries = slices.Concat(view.queries, queries)
	return &wider
}

// Confine returns a view of the same machine that may run only the given queries.
// It reports each other one to onRefusal, which may be nil.
func Confine(view *View, queries []Query, onRefusal func(error)) *View {
	confined := *view
	confined.queries, confined.onRefusal = queries, onRefusal
	return &confined
}

// Query runs a read-only program and returns what it printed, also when it fails.
func (v *View) Query(ctx context.Context, args ...string) (string, error) {
	output, err := v.query(ctx, args)
	v.noteUnanswered(path.Base(args[0]), err)
	slog.Debug("query", "program", args[0], "error", err)
	return output, err
}

func (v *View) query(ctx context.Context, args []string) (string, error) {
	if v.programs == nil {
		return "", ErrUnknown
	}
	i := slices.IndexFunc(v.queries, func(query Query) bool { return query.allows(args) })
	if i < 0 {
		err := fmt.Errorf("%s is not among the declared read-only queries", Quote(args))
		if v.onRefusal != nil {
			v.onRefusal(err)
		}
		return "", err
	}
	ask := func() (string, error) {
		ctx, cancel := context.WithTimeout(ctx, v.queries[i].Deadline)
		defer cancel()
		command := Command{Args: args}
		if v.queries[i].AsCaller {
			command.As = SudoCaller()
		}
		return Output(ctx, v.programs, command)
	}
	isSweep := v.queries[i].Sweep
	if isSweep && v.onSweep != nil {
		v.onSweep()
		return "", ErrUnknown
	}
	if always := ask; isSweep {
		ask = func() (string, error) { return v.sweeps.reuse(Quote(args), always) }
	}
	if v.batch != nil {
		return v.batch.lookUp(Quote(args), ask, isSweep)
	}
	return ask()
}

// cannedPrograms answers the queries of a machine made from a listing. A reply's command line may stop short.
type cannedPrograms map[string]cannedReply

type cannedReply struct {
	output string
	fails  bool
}

func (c cannedPrograms) Run(_ context.Context, command Command, onLine func(string)) error {
	for n := len(command.Args); n > 0; n-- {
		reply, ok := c[strings.Join(command.Args[:n], " ")]
		if !ok {
			continue
		}
		for line := range strings.Lines(reply.output) {
			onLine(strings.TrimSuffix(line, "\n"))
		}
		if reply.fails {
			return &ExitError{Program: command.Args[0], Status: 1, Output: reply.output}
		}
		return nil
	}
	return fmt.Errorf("%s: %w", command.Args[0], fs.ErrNotExist)
}
