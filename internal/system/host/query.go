package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"
)

// ErrUnknown means that a query could not be asked, so its subject is unknown, which is never a fault.
var ErrUnknown = errors.New("no program can be run on this view of the machine")

// queries are the only command lines that a View starts. Each is a program, and the words that make it read-only.
var queries = []struct {
	words    []string
	deadline time.Duration
}{
	{[]string{"apt-get", "--simulate"}, 3 * time.Minute},
	{[]string{"apt-cache", "policy"}, time.Minute},
	{[]string{"dnf", "--assumeno"}, 3 * time.Minute},
	{[]string{"dnf", "--cacheonly", "list"}, time.Minute},
	{[]string{"yum", "--assumeno"}, 3 * time.Minute},
	{[]string{"yum", "--cacheonly", "list"}, time.Minute},
	{[]string{"pacman", "--sync", "--info"}, time.Minute},
	{[]string{"pacman", "--print-format"}, time.Minute},
	{[]string{"zypper", "search"}, time.Minute},
	{[]string{"zypper", "--dry-run"}, 3 * time.Minute},
	{[]string{"emerge", "--pretend"}, 10 * time.Minute},
	{[]string{"portageq", "best_visible"}, time.Minute},
	{[]string{"ibstat"}, 10 * time.Second},
	{[]string{"ibnetdiscover", "--ports"}, time.Minute},
	{[]string{"dmesg", "--notime"}, 10 * time.Second},
	{[]string{"dcb", "pfc", "show"}, 10 * time.Second},
	{[]string{"ip", "rule", "show"}, 10 * time.Second},
	{[]string{"ping", "-c"}, 10 * time.Second},
	{[]string{"arping", "-D"}, 10 * time.Second},
	{[]string{"nft", "list", "ruleset"}, 20 * time.Second},
	{[]string{"nmcli", "--get-values", "show"}, 20 * time.Second},
	{[]string{"firewall-cmd", "--get-zone-of-interface"}, 20 * time.Second},
	{[]string{"eadm", "ver"}, 10 * time.Second},
	{[]string{"dpkg-deb", "--field"}, time.Minute},
	{[]string{"rpm", "--query"}, time.Minute},
	{[]string{"modinfo"}, 10 * time.Second},
	{[]string{"mokutil", "--test-key"}, 10 * time.Second},
	{[]string{"ib_write_bw", "--version"}, 20 * time.Second},
	{[]string{"uname"}, 10 * time.Second},
	{[]string{"ibv_devinfo"}, 20 * time.Second},
	{[]string{"lspci"}, 10 * time.Second},
	{[]string{"sminfo", "--Ca"}, 15 * time.Second},
}

// Query runs a read-only program and returns what it printed, also when it fails.
func (v *View) Query(ctx context.Context, args ...string) (string, error) {
	if v.programs == nil {
		return "", ErrUnknown
	}
	for _, query := range queries {
		if args[0] == query.words[0] && !slices.ContainsFunc(query.words, func(word string) bool { return !slices.Contains(args, word) }) {
			ctx, cancel := context.WithTimeout(ctx, query.deadline)
			defer cancel()
			return Output(ctx, v.programs, Command{Args: args})
		}
	}
	return "", fmt.Errorf("%s is not on the list of read-only queries", Quote(args))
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
