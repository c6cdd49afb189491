package steps

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"rdma-setup/internal/system/change"
	"rdma-setup/internal/system/host"
	"rdma-setup/internal/system/text"
)

// A second manager is never the peer's to start, and the measurement is ours.
const peerRun = `"$d/rdma-setup" %s --answers "$d/answers.toml" --skip subnet,benchmark`

// setUpPeer offers to set a bare peer up as this node was. It returns the reason why that is needed if the admin declines.
func (s *session) setUpPeer(ctx context.Context, bare error) error {
	lead, _ := Describe(bare)
	screen := s.screen(Choice, report{mark: Caution, lead: lead, notes: []string{"It can be set up from here, with the same answers. " +
		"That copies this program to /var/tmp there, and shows you its changes first."}})
	screen.Question = Offer("Set "+s.Peer+" up?", Option{Value: answerYes, Label: "Show what that would change", Recommended: true}, Option{Value: answerNo, Label: "No"})
	if answer, err := s.setup.Front.Ask(ctx, screen); err != nil || first(answer) != answerYes {
		return cmp.Or(err, bare)
	}
	s.setup.Front.Show(s.working("Copying rdma-setup to " + s.Peer + ", and looking at it"))
	previews, err := s.previewPeer(ctx)
	if err != nil {
		return fmt.Errorf("cannot set %s up from here: %w", s.Peer, err)
	}
	screen = s.screen(Review, report{lead: "This makes " + text.Count(len(previews), "change") + " on " + s.Peer + ". \"rdma-setup undo\" there takes them back."})
	screen.Changes, screen.Question = previews, Offer("", Option{Value: answerApply, Label: "Apply"}, Option{Value: answerNo, Label: "Leave it alone"})
	if answer, err := s.setup.Front.Ask(ctx, screen); err != nil || first(answer) != answerApply {
		return cmp.Or(err, bare)
	}
	if err := s.applyOnPeer(ctx); err != nil {
		return fmt.Errorf("set-up did not finish on %s (%w); its log is in %s there", s.Peer, err, change.LogDir)
	}
	return nil
}

func (s *session) onPeer(ctx context.Context, script string, input []byte) (string, error) {
	return host.Output(ctx, s.peer, host.Command{Args: []string{"sh", "-ec", host.StagingScript + "; " + script}, Input: bytes.NewReader(input)})
}

func (s *session) previewPeer(ctx context.Context) ([]change.Preview, error) {
	if processor, _ := s.there.View.Query(ctx, "uname", "-m"); !strings.Contains(processor, host.Processor()) {
		return nil, fmt.Errorf("its processor is %s, and this program is for %s", strings.TrimSpace(processor), host.Processor())
	}
	program, err := host.Self()
	if err != nil {
		return nil, err
	}
	for name, content := range map[string][]byte{"rdma-setup": program.Data, "answers.toml": []byte(s.setup.Answers.portable())} {
		const receive = `cd "$d"; cat >new; chmod 700 new; mv new `
		if _, err := s.onPeer(ctx, receive+name, content); err != nil {
			return nil, err
		}
	}
	output, err := s.onPeer(ctx, fmt.Sprintf(peerRun, "plan --json"), nil)
	var preview struct {
		Actions []struct {
			Summary, Diff string
			Command       []string
		}
		Pending []Pending
	}
	if jsonErr := json.NewDecoder(strings.NewReader(output[max(strings.Index(output, "{"), 0):])).Decode(&preview); jsonErr != nil {
		return nil, cmp.Or(err, jsonErr)
	}
	if len(preview.Actions) == 0 && len(preview.Pending) > 0 {
		return nil, errors.New(preview.Pending[0].Reason)
	}
	var previews []change.Preview
	for _, action := range preview.Actions {
		previews = append(previews, change.Preview{Summary: action.Summary, Diff: action.Diff})
		if action.Command != nil {
			previews[len(previews)-1].Commands = []host.Command{{Args: action.Command}}
		}
	}
	return previews, nil
}

// applyOnPeer gives the terminal away only if sudo wants a password.
func (s *session) applyOnPeer(ctx context.Context) error {
	const asRoot = host.StagingScript + `; [ "$(id -u)" = 0 ] || sudo="sudo %s"; $sudo `
	apply := fmt.Sprintf(peerRun, "apply --yes")
	if _, err := s.onPeer(ctx, fmt.Sprintf(asRoot, "-n")+"true", nil); err != nil {
		return s.setup.Front.Lend(ctx, s.peer.OnTerminal(fmt.Sprintf(asRoot, "")+apply))
	}
	screen, step := s.working("Setting up "+s.Peer), 0
	return s.peer.Run(ctx, host.Command{Args: []string{"sh", "-c", fmt.Sprintf(asRoot, "-n") + apply}}, func(line string) {
		if strings.HasPrefix(line, "-- ") {
			step++
		}
		screen.Work.Done, screen.Work.Line = float64(step)/float64(len(ordered)), line
		s.setup.Front.Show(screen)
	})
}
