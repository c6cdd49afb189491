package host

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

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
