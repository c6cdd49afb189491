package change

import (
	"archive/tar"
	"bytes"
	"errors"
	"strings"
	"testing"

	"rdma-setup/internal/host/hosttest"
)

func TestAnArchiveOnlyAddsFilesUnderItsPrefix(t *testing.T) {
	for member, want := range map[string]string{
		"opt/site/bin/new":   "",
		"etc/passwd":         "outside /opt/site",
		"opt/site-other/new": "outside /opt/site",
		"opt/site/bin/old":   "would overwrite",
	} {
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		m := hosttest.New(t, "/opt/site/bin/old: the admin's")
		m.On("tar --extract", hosttest.Prints(""))
		err := errors.Join(writer.WriteHeader(&tar.Header{Name: member}), writer.Close())
		if err := errors.Join(err, m.WriteFile("/built.tar", archive.Bytes(), 0o644)); err != nil {
			t.Fatal(err)
		}
		err = apply(t, m, Unpack("Install", "/built.tar", "/opt/site"))
		if (len(m.Ran) > 0) != (want == "") || err != nil && !strings.Contains(errors.Unwrap(err).Error(), want) {
			t.Errorf("%s: %v, %v", member, err, m.Ran)
		}
	}
}
