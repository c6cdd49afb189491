package host

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"rdma-setup/internal/text"
)

// ReadInput reads a file that the user named on the command line; "-" is stdin.
func ReadInput(name string, stdin io.Reader, limit int) ([]byte, error) {
	data, err := readInput(name, stdin, limit)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	return data, nil
}

func readInput(name string, stdin io.Reader, limit int) ([]byte, error) {
	if name == "-" {
		return text.ReadAtMost(stdin, limit)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return text.ReadAtMost(file, limit)
}

// SaveOutput writes a file that the user named, for that person alone to read, and never over one that exists.
func SaveOutput(name string, data []byte) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if caller := SudoCaller(); caller != nil {
		_ = file.Chown(caller.UID, caller.GID) // some file systems have no owners
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// CheckOutput says why SaveOutput would fail, as far as that can be known beforehand.
func CheckOutput(name string) error {
	if _, err := os.Lstat(name); err == nil {
		return fmt.Errorf("%s exists, and is never overwritten", name)
	}
	return os.NewSyscallError("cannot write in "+path.Dir(name), unix.Access(path.Dir(name), unix.W_OK))
}
