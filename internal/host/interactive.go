package host

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// Interactive is a program that needs the terminal, such as sudo or an ssh prompt.
// Its methods are the ones that bubbletea asks of a program that it steps aside for.
type Interactive struct {
	command        Command
	stdin          io.Reader
	stdout, stderr io.Writer
}

// OnTerminal prepares a command to run on the user's terminal.
func OnTerminal(command Command) *Interactive {
	return &Interactive{command: command, stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
}

// SetStdin replaces the program's input.
func (i *Interactive) SetStdin(r io.Reader) { i.stdin = r }

// SetStdout replaces the program's output.
func (i *Interactive) SetStdout(w io.Writer) { i.stdout = w }

// SetStderr replaces the program's error output.
func (i *Interactive) SetStderr(w io.Writer) { i.stderr = w }

// Run waits for the program to end.
func (i *Interactive) Run() error {
	cmd, err := i.command.prepare(context.Background())
	if err != nil {
		return err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = i.stdin, i.stdout, i.stderr
	cmd.SysProcAttr.Pdeathsig = syscall.SIGTERM
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return &ExitError{Program: filepath.Base(i.command.Args[0]), Status: exit.ExitCode()}
	}
	return err
}
