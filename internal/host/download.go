package host

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"time"

	"rdma-setup/internal/text"
)

const (
	maxDownload = 512 << 20
	// stallLimit is short, since a cluster with no way out usually drops packets silently.
	stallLimit = 20 * time.Second
)

// Download fetches a URL through the user's proxy, and writes the file only if its SHA-256 is the given one.
func (m *Machine) Download(ctx context.Context, url, sum, target string, progress func(done float64)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stalled := time.AfterFunc(stallLimit, func() { stop(errors.New("the server has sent nothing for 20 seconds")) })
	defer stalled.Stop()
	data, err := get(ctx, url, func(done float64) {
		stalled.Reset(stallLimit)
		progress(done)
	})
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the download was cut off")
	}
	if err != nil {
		return fmt.Errorf("download %s: %w", url, err)
	}
	if err := compareSum(path.Base(url), data, sum); err != nil {
		return err
	}
	return m.WriteFile(target, data, 0o644)
}

func get(ctx context.Context, url string, progress func(float64)) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	// Otherwise a server that calls a .tar.gz "gzip-encoded" has it unpacked on the way.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %s", response.Status)
	}
	return text.ReadAtMost(io.TeeReader(response.Body, &meter{total: response.ContentLength, progress: progress}), maxDownload)
}

type meter struct {
	seen, total int64
	progress    func(float64)
}

func (m *meter) Write(data []byte) (int, error) {
	m.seen += int64(len(data))
	m.progress(min(float64(m.seen)/float64(max(m.total, m.seen+1)), 1))
	return len(data), nil
}

// CheckSum compares a file with its SHA-256.
func (v *View) CheckSum(name, sum string) error {
	file, err := v.files.Open(v.locate(name))
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := text.ReadAtMost(file, maxDownload)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return compareSum(name, data, sum)
}

func compareSum(name string, data []byte, want string) error {
	if got := fmt.Sprintf("%x", sha256.Sum256(data)); !strings.EqualFold(got, want) {
		return fmt.Errorf("%s is not the file that was expected: its SHA-256 is %s, not %s", name, got, want)
	}
	return nil
}

// GetLocal fetches a page from a server on this machine's own loopback address.
func (*Machine) GetLocal(ctx context.Context, port, page string) (string, error) {
	ctx, stop := context.WithTimeout(ctx, stallLimit)
	defer stop()
	data, err := get(ctx, "http://127.0.0.1:"+port+page, func(float64) {})
	return string(data), err
}
