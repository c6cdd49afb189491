package storage

import (
	"cmp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/seeded"
)

func TestAnswersReadAsPeopleWriteThem(t *testing.T) {
	for written, want := range map[string]string{"NFS: /srv/share/": "nfs:/srv/share", "nvme:/dev/disk/by-path/pci-0000:00:01.0": ""} {
		if got, err := parseShare(written); err != nil || got.String() != cmp.Or(want, written) {
			t.Errorf("%q: %v, %v", written, got, err)
		}
	}
	for written, want := range map[string]string{
		"nfs://node1:/srv/share/ \t /mnt/a/": "nfs://node1/srv/share /mnt/a", "NVMe://192.0.2.2/": "nvme://192.0.2.2",
		"srp://a/0002C90300000001": "srp://a/0002c90300000001",
	} {
		if got, err := parseRemote(written); err != nil || got.String() != want {
			t.Errorf("%q: %v, %v", written, got, err)
		}
	}
}

func TestWhatBelongsToTheSystemOrIsMalformedIsRefused(t *testing.T) {
	for _, answer := range []string{"", "nfs:", "nfs:/", "nfs:/srv/../etc", "nfs:/dev/sdb", "nvme:/etc/shadow", "smb:/srv/a", "nfs:srv", "nfs:/srv/a b"} {
		if _, err := parseShare(answer); err == nil {
			t.Errorf("%q is served", answer)
		}
	}
	for _, answer := range []string{"", "nfs://a/b", "nfs://a/b /usr", "nvme://", "nvme://a /mnt", "iser://-a", "srp://a/12", "a:/b /mnt"} {
		if _, err := parseRemote(answer); err == nil {
			t.Errorf("%q is attached", answer)
		}
	}
}

func TestWhatIsAcceptedNeedsNoQuotingAndReadsBack(t *testing.T) {
	const special = "'\"`$\\;&|<>()*?#%\n\t"
	piece := rapid.SampledFrom([]string{"nfs", "nvme", "srp", ":", "://", "/", "/srv", "a", "..", " ", " /mnt", "$", "'", "%", "\n", "é"})
	seeded.Check(t, 2000, func(t *rapid.T) {
		answer := rapid.SampledFrom([]string{"", "nfs:/", "iser:/", "nfs://a/", "srp://"}).Draw(t, "start") +
			strings.Join(rapid.SliceOfN(piece, 0, 6).Draw(t, "pieces"), "")
		if s, err := parseShare(answer); err == nil {
			if again, _ := parseShare(s.answer()); again != s || strings.ContainsAny(s.String()+s.name(), special+" ") || strings.ContainsAny(s.clients, special) {
				t.Fatalf("%q became %q", answer, s)
			}
		}
		if r, err := parseRemote(answer); err == nil {
			if again, _ := parseRemote(r.String()); again != r || strings.ContainsAny(r.String()+r.name(), special) {
				t.Fatalf("%q became %q", answer, r)
			}
		}
	})
}
