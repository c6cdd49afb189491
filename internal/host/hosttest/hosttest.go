// Package hosttest makes scratch machines for tests: files under a temporary folder, and strict stand-ins for programs.
package hosttest

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"rdma-setup/internal/host"
)

// Program stands in for a real one. It returns what that would print.
type Program func(args []string) (output string, err error)

// Machine is a scratch machine. Running a command that it has no stand-in for fails the test.
type Machine struct {
	*host.Machine
	Dir string
	// Ran holds every command line so far.
	Ran []string
	// Cables has the switch that each interface is plugged into.
	Cables map[string]*Switch
	// Echo stands in for the network's answer to a ping. Without it, none can be sent.
	Echo func(host.Ping) error

	t        testing.TB
	standIns map[string]Program
	running  sync.Mutex
}

// New writes out a listing in the format of host.FromListing.
func New(t testing.TB, listing string) *Machine {
	m := &Machine{Dir: scratchDir(t), t: t, standIns: map[string]Program{}}
	m.Machine = host.Compose(m.Dir, programs{m})
	m.View = host.Allow(m.View, host.AnyQuery) // the stand-ins decide what may run
	m.Add(listing)
	return m
}

// Add writes more files, replacing any that exist.
func (m *Machine) Add(listing string) {
	m.t.Helper()
	for name, file := range host.ListedFiles(listing) {
		target := filepath.Join(m.Dir, name)
		err := os.MkdirAll(filepath.Dir(target), 0o755)
		if err == nil && file.Mode&fs.ModeSymlink != 0 {
			_ = os.Remove(target) // usually absent
			err = os.Symlink(string(file.Data), target)
		} else if err == nil {
			err = os.WriteFile(target, file.Data, 0o644)
		}
		if err != nil {
			m.t.Fatal(err)
		}
	}
}

// Delete removes files or folders.
func (m *Machine) Delete(names ...string) {
	for _, name := range names {
		if err := os.RemoveAll(filepath.Join(m.Dir, name)); err != nil {
			m.t.Fatal(err)
		}
	}
}

// On installs a stand-in for the commands that start with prefix. The longest prefix wins.
func (m *Machine) On(prefix string, program Program) { m.standIns[prefix] = program }

// Prints is a stand-in that succeeds.
func Prints(output string) Program { return func([]string) (string, error) { return output, nil } }

// Fails is a stand-in that exits with status 1.
func Fails(output string) Program {
	return func(args []string) (string, error) {
		return output, &host.ExitError{Program: args[0], Status: 1, Output: output}
	}
}

// Missing is a program that is not installed.
func Missing([]string) (string, error) { return "", fs.ErrNotExist }

// Files returns the content of every file under a folder, by path.
func (m *Machine) Files(dir string) map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(filepath.Join(m.Dir, dir), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data, _ := os.ReadFile(name)
			files[strings.TrimPrefix(name, m.Dir)] = string(data)
		}
		return nil
	})
	return files
}

type programs struct{ *Machine }

func (p programs) Run(_ context.Context, command host.Command, onLine func(string)) error {
	p.running.Lock()
	defer p.running.Unlock()
	p.Ran = append(p.Ran, command.String())
	for n := len(command.Args); n > 0; n-- {
		if program, ok := p.standIns[strings.Join(command.Args[:n], " ")]; ok {
			output, err := program(command.Args)
			for line := range strings.Lines(output) {
				onLine(strings.TrimSuffix(line, "\n"))
			}
			return err
		}
	}
	p.t.Errorf("unexpected command: %s", command)
	return fs.ErrNotExist
}

// scratchDir is in memory where Linux offers that. Every change is flushed to disk, which would take most of a test's time.
func scratchDir(t testing.TB) string {
	dir, err := os.MkdirTemp("/dev/shm", "rdma-setup-test-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
