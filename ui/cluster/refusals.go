package cluster

import (
	"cmp"
	"strings"
)

// The troubles that the wizard can mend.
const (
	unknownHostKey = "Its host key is not known yet. \"rdma-setup\" shows it for you to confirm."
	keyRefused     = "It refuses your ssh key. \"rdma-setup\" offers to install one."
	wrongPassword  = "sudo refuses the password."
)

// refusals are worded without the node's name, so that they fold.
var refusals = [][2]string{
	{"Could not resolve hostname", "Its name leads to no address."},
	{"REMOTE HOST IDENTIFICATION HAS CHANGED", "Its host key has changed. Find out why before you accept the new one."},
	{"Host key verification failed", unknownHostKey},
	{"Permission denied (", keyRefused},
	{"Connection refused", "It is up, but runs no sshd."},
	{"No route to host", "It is down, or cannot be reached."},
	{"timed out", "It is down, or does not answer ssh."},
	{wrongPassword, wrongPassword},
	{"not in the sudoers", "You may not use sudo there."},
	{"sudo: not found", "It has no sudo, so log in as root."},
	{": Permission denied", "It will not run a program from /var/tmp. Set TMPDIR there to a folder that allows it."},
	{"closed by remote host", stoppedAnswering},
	{"not responding", stoppedAnswering},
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
