package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"rdma-setup/internal/host"
	"rdma-setup/steps/engine/access"
	"rdma-setup/steps/engine/screens"
	"rdma-setup/steps/step"
)

// connectAsRoot gets an agent with root's rights on every node. In front of somebody, it offers to mend what ssh refuses.
func (f *Fleet) connectAsRoot(ctx context.Context) error {
	err := f.connect(ctx, f.Nodes, asRootIfCan)
	if err == nil && f.Attended && f.Machine != nil && f.Machine.Privileged() {
		err = f.getIn(ctx)
	}
	if err != nil {
		return err
	}
	f.dropTwins()
	wanting := slices.DeleteFunc(f.reachable(f.Nodes), func(node string) bool { return f.session(node).Root })
	if len(wanting) == 0 {
		return nil
	}
	for _, node := range wanting {
		f.disconnect(node)
	}
	if err := f.trySudo(ctx, wanting); err != nil {
		return err
	}
	return f.connect(ctx, wanting, asRoot)
}

// getIn has the admin confirm host keys and install their own key, where ssh has failed for lack of that.
func (f *Fleet) getIn(ctx context.Context) error {
	shut := slices.DeleteFunc(slices.Clone(f.Nodes), func(node string) bool {
		return f.trouble(node) != unknownHostKey && f.trouble(node) != keyRefused
	})
	if len(shut) == 0 {
		return nil
	}
	caller := cmp.Or(host.SudoCaller(), &host.Account{})
	if err := f.letIn(ctx, caller.Name, shut); err != nil {
		return err
	}
	f.forgive(shut)
	return f.connect(ctx, shut, asRootIfCan)
}

// letIn lets one of this node's users, or with none root, log in to some nodes without a prompt.
func (f *Fleet) letIn(ctx context.Context, user string, nodes []string) error {
	visit := access.Visit{Machine: f.Machine, Front: f.Front, Frame: f.screen(step.Review, step.Screen{}).Frame, Run: f.run(),
		User: user, Nodes: nodes, Fold: fold, ReadPassword: f.Password}
	outcome, err := visit.Arrange(ctx)
	f.ownChanges += outcome.Changed
	// sudo usually wants the same password.
	f.password = cmp.Or(f.password, outcome.Password)
	return err
}

// trySudo tries the password on one node, so that a slip does not lock the account on all of them.
func (f *Fleet) trySudo(ctx context.Context, wanting []string) (err error) {
	first := wanting[0]
	for isRetry := false; ; isRetry = true {
		if f.password == "" || isRetry {
			if f.password, err = f.askSudoPassword(ctx, wanting, isRetry); err != nil {
				return err
			}
		}
		if err := f.connect(ctx, wanting[:1], asRoot); err != nil {
			return err
		}
		switch why := f.trouble(first); {
		case why == "":
			return nil
		case why != wrongPassword || !f.Attended:
			return fmt.Errorf("%s: %s", first, why)
		}
		f.forgive(wanting[:1])
	}
}

func (f *Fleet) askSudoPassword(ctx context.Context, wanting []string, isRetry bool) (string, error) {
	screen := step.Screen{Lead: "sudo wants your password on " + fold(wanting) + ".",
		Notes: []string{"It travels inside ssh, straight to sudo, and is kept nowhere."}}
	if isRetry {
		screen.Mark, screen.Lead = step.Caution, "sudo on "+wanting[0]+" refuses that password."
	}
	if f.Password == nil && !f.Attended {
		return "", errors.New("sudo wants a password on " + fold(wanting) + "; run this on a terminal, or give --password-stdin")
	}
	return screens.AskPassword(ctx, f.Front, f.screen(step.Text, screen), f.Password)
}
