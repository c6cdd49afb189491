package cluster

import (
	"cmp"
	"strings"
)

// transcript sorts a transport's lines by node.
type transcript struct {
	nodes, answered, failed map[string]bool
	said                    map[string]string  // all that was no message
	progress                map[string]float64 // of each node, from 0 to 1
	total                   float64            // the sum of those
}

func newTranscript(nodes []string) *transcript {
	t := &transcript{
		nodes: map[string]bool{}, answered: map[string]bool{}, failed: map[string]bool{},
		said: map[string]string{}, progress: map[string]float64{},
	}
	for _, node := range nodes {
		t.nodes[node] = true
	}
	return t
}

// read returns no node for a line that is not one of its messages.
func (t *transcript) read(line string) (node string, m message) {
	const mostKept = 2000
	line, byClush := strings.CutPrefix(line, "clush: ")
	node, rest, _ := strings.Cut(line, ": ")
	if !t.nodes[node] {
		return "", m
	}
	if decode(rest, &m) {
		done := max(m.Done, t.progress[node])
		if m.Reply != nil || m.Needs != "" {
			t.answered[node], done = true, 1
		}
		t.total += done - t.progress[node]
		t.progress[node] = done
		return node, m
	}
	if byClush {
		t.failed[node] = true
	} else if len(t.said[node]) < mostKept {
		t.said[node] += rest + "\n"
	}
	return "", m
}

// done says how far the nodes are together, from 0 to 1.
func (t *transcript) done() float64 { return t.total / float64(len(t.nodes)) }

// refusals are worded without the node's name, so that they fold.
var refusals = [][2]string{
	{"Could not resolve hostname", "Its name leads to no address."},
	{"REMOTE HOST IDENTIFICATION HAS CHANGED", "Its host key has changed. Find out why before you accept the new one."},
	{"Host key verification failed", "Its host key is not known yet. Connect once by ssh to accept it."},
	{"Permission denied (", "It refuses your ssh key. ssh-copy-id installs it."},
	{"Connection refused", "It is up, but runs no sshd."},
	{"No route to host", "It is down, or cannot be reached."},
	{"timed out", "It is down, or does not answer ssh."},
	{"Sorry, try again", "sudo refuses the password."},
	{"not in the sudoers", "You may not use sudo there."},
	{"sudo: not found", "It has no sudo, so log in as root."},
	{": Permission denied", "It will not run a program from /var/tmp. Set TMPDIR there to a folder that allows it."},
	{"closed by remote host", stoppedAnswering},
}

func whyNot(said string) string {
	for _, refusal := range refusals {
		if strings.Contains(said, refusal[0]) {
			return refusal[1]
		}
	}
	said = strings.TrimSpace(said)
	return cmp.Or(said[strings.LastIndex(said, "\n")+1:], stoppedAnswering)
}
