package steps_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"rdma-setup/hw"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/storedtest"
	"rdma-setup/steps/engine/answers"
	"rdma-setup/steps/engine/state"
	"rdma-setup/steps/engine/undo"
	"rdma-setup/steps/engine/walk"
	"rdma-setup/steps/step"
	"rdma-setup/steps/steptest"
)

func holding(t *testing.T, m *hosttest.Machine, name string, data []byte) *hosttest.Machine {
	if err := m.WriteFile(change.StateDir+"/"+name, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return m
}

func decode[T any](t *testing.T, data []byte) (value T) {
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestAReleasesJournalIsUndoneInFull(t *testing.T) {
	storedtest.Each(t, func(t *testing.T, read func(string) []byte) {
		m := holding(t, hosttest.New(t, hosttest.Debian), "journal.json", read("journal.json"))
		for _, program := range []string{"systemctl", "ip", "networkctl"} {
			m.On(program, hosttest.Prints(""))
		}
		m.On("modprobe --remove", hosttest.Fails("modprobe: FATAL: Module ib_core is in use."))
		inverses := 1 // systemd reads its files at the end
		for _, entry := range decode[struct{ Entries []struct{ Inverse []any } }](t, read("journal.json")).Entries {
			inverses += len(entry.Inverse)
		}
		outcome, err := steptest.Undo(t, m, &steptest.User{}, "")
		if err != nil || len(outcome.Ran) != inverses || !steptest.Ran(m, "systemctl disable --now rdma-setup-rxe-") {
			t.Fatalf("%d of %d: %v", len(outcome.Ran), inverses, err)
		}
		if runs, err := undo.Runs(steptest.Steps(), m.Machine); err != nil || len(runs) > 0 {
			t.Error(runs, err)
		}
	})
}

// storedState is state.json in any of its formats, read without the product's own code.
type storedState struct {
	Answers map[string][]string
	Records map[string]any
	// The first format has these in place of records.
	Baseline map[string]string
	Worked   map[string]any
}

// inPresentFormat spells the first format's fields as the records that they have become.
func (s storedState) inPresentFormat() storedState {
	if s.Records != nil {
		return s
	}
	var readings []any
	for _, key := range slices.Sorted(maps.Keys(s.Baseline)) {
		property, subject, _ := strings.Cut(strings.TrimPrefix(key, "the "), " of ")
		readings = append(readings, map[string]any{"property": property, "subject": subject, "value": s.Baseline[key]})
	}
	return storedState{Answers: s.Answers, Records: map[string]any{"baseline": readings, "worked": s.Worked}}
}

func TestAReleasesStateIsKeptWhole(t *testing.T) {
	storedtest.Each(t, func(t *testing.T, read func(string) []byte) {
		m := holding(t, steptest.Fault{}.Machine(t), "state.json", read("state.json"))
		migrated, err := state.Load(m.View)
		if err != nil || migrated.Store(m.Machine) != nil {
			t.Fatal(err)
		}
		old := decode[storedState](t, read("state.json")).inPresentFormat()
		if now := decode[storedState](t, []byte(m.Text(state.Path))); !reflect.DeepEqual(now, old) {
			t.Errorf("got %+v, want %+v", now, old)
		}
		// This machine has none of the stored ports, so doctor names every value that was noted of them.
		findings := steptest.Diagnose(t, hw.NewSurvey(m.View), nil)
		for _, item := range old.Records["baseline"].([]any) {
			was := item.(map[string]any)
			words := fmt.Sprint(was["subject"], " has gone from ", was["value"])
			if was["value"] != "" && !slices.ContainsFunc(findings, func(f step.Finding) bool { return strings.Contains(f.Observed, words) }) {
				t.Errorf("no finding says %q: %+v", words, findings)
			}
		}
		front := &steptest.User{Replies: map[string]any{"The kernel has changed": step.ErrQuit}}
		steptest.WalkOn(t, m, walk.Options{Attended: true, Front: front})
		if kernel := old.Records["worked"].(map[string]any)["kernel"].(string); !front.Saw(kernel) {
			t.Errorf("no screen names %s: %+v", kernel, front.Seen)
		}
	})
}

func TestAReleasesAnswersAreRead(t *testing.T) {
	storedtest.Each(t, func(t *testing.T, read func(string) []byte) {
		answers, err := answers.Parse(steptest.Steps(), read("answers.toml"))
		keys := strings.Count(string(read("answers.toml")), " = ") - 1 // less the version
		if err != nil || len(answers) != keys || answers["hardware.software"][0] != "rxe" {
			t.Error(answers, err)
		}
	})
}

func TestAReleasesSnapshotOpens(t *testing.T) {
	storedtest.Each(t, func(t *testing.T, read func(string) []byte) {
		file := filepath.Join(t.TempDir(), "snapshot.tar.gz")
		if err := host.SaveOutput(file, read("snapshot.tar.gz")); err != nil {
			t.Fatal(err)
		}
		view, err := host.Root(file)
		if err != nil {
			t.Fatal(err)
		}
		unzipped, err := gzip.NewReader(bytes.NewReader(read("snapshot.tar.gz")))
		if err != nil {
			t.Fatal(err)
		}
		archive := tar.NewReader(unzipped)
		for header, err := archive.Next(); err == nil; header, err = archive.Next() {
			want, _ := io.ReadAll(archive)
			if got, _ := view.Read("/" + header.Name); header.Typeflag == tar.TypeReg && !bytes.Equal(got, want) {
				t.Errorf("%s reads %q", header.Name, got)
			}
		}
		if links := hw.NewSurvey(view).Links; len(links) != 1 || links[0].Port.State == "" {
			t.Errorf("%+v", links)
		}
		if outcome := steptest.MustWalk(t, walk.Options{View: view}); outcome.Failure != nil {
			t.Error(outcome.Failure)
		}
	})
}
