package storage

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"rdma-setup/hw"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// reading is what came of reading from one remote.
type reading struct {
	facts   []step.Fact
	summary string
	proved  bool
}

// The reads pass the cache by, which would otherwise answer in the server's place.
const (
	// folderTest takes a folder and a size in MiB. It ends with cannotWrite where it may not make a file.
	folderTest = `own=$(mktemp -d "$1/.rdma-setup-test.XXXXXX") || exit 77
file=$own/data; trap 'rm -f "$file"; rmdir "$own"' EXIT; trap 'exit 1' HUP INT TERM
written=$(head -c "$2M" /dev/urandom | tee "$file" | sha256sum); sync "$file"
[ "$written" = "$(dd if="$file" iflag=direct bs=1M status=none | sha256sum)" ] && echo intact
dd if="$file" of=/dev/null iflag=direct bs=4M`
	cannotWrite = 77
	diskTest    = `dd if="$1" of=/dev/null iflag=direct,count_bytes bs=4M count="$2M"`
	testSeconds = "300"
)

var copied = lazy.Regexp(`(?m)^(\d+) bytes .*copied, (\S+) s`)

func read(ctx context.Context, proof *step.Proof, r remote) (reading, error) {
	server, err := findServer(ctx, proof.Look, r.host)
	if err != nil {
		return reading{}, err
	}
	mebibytes := 512
	if server.link.Device.Parent != "" {
		mebibytes = 16 // a software device is a hundred times slower
	}
	script, subject, transport := folderTest, r.mountpoint, "mounted with proto=rdma"
	if r.protocol != nfs {
		disks, err := awaitDisks(ctx, proof, r)
		if err != nil {
			return reading{}, err
		}
		script, subject, transport = diskTest, disks[0], "connected by "+r.protocol.facts().Title
		if len(disks) > 1 {
			transport += ", as is " + text.Few(disks[1:])
		}
	}
	test := host.Command{Args: []string{"timeout", testSeconds, "sh", "-ec", script, "sh", subject, strconv.Itoa(mebibytes)}}
	if r.protocol == nfs {
		test.As, test.Dir = host.SudoCaller(), "/" // root counts as nobody there
	}
	before := hw.ReadTraffic(proof.View)
	output, err := host.Output(ctx, proof.Machine, test)
	received := hw.ReadTraffic(proof.View).Since(before).Received(server.link.Port.InfiniBand)
	result := reading{facts: []step.Fact{step.NewFact(step.Good, subject, transport)}}
	if exit, ok := errors.AsType[*host.ExitError](err); ok && exit.Status == cannotWrite {
		result.facts = append(result.facts, step.NewFact(step.Caution, "", "not measured: you may not write a test file there"))
		result.summary = subject + " mounted, not measured"
		return result, nil
	}
	return result.judge(r, subject, output, err, received)
}

func (result reading) judge(r remote, subject, output string, err error, received hw.Received) (reading, error) {
	match := copied().FindStringSubmatch(output)
	const lookAt = "Read the end of \"dmesg\" on both nodes, and run \"rdma-setup doctor\" on the server."
	switch {
	case err != nil || match == nil:
		cause := cmp.Or(err, errors.New("dd said nothing"))
		return result, notProved.Finding(subject, subject+" cannot be read: "+cause.Error()+".", lookAt)
	case r.protocol == nfs && !strings.Contains(output, "intact"):
		return result, notProved.Finding(subject, "A test file on "+subject+" came back changed.", "Keep no data there. "+lookAt)
	}
	bytes, _ := strconv.ParseInt(match[1], 10, 64)
	seconds, _ := strconv.ParseFloat(match[2], 64)
	if received.Counted && !received.Carries(bytes) {
		return result, notProved.Finding(subject, text.Size(bytes)+" were read from "+subject+", but "+received.String()+".",
			"The data took another way. Look for a second path to the same server, over TCP.")
	}
	speed := text.Figure(float64(bytes)/seconds/1e6) + " MB/s"
	measured := "read " + text.Size(bytes) + " at " + speed
	if r.protocol == nfs {
		measured += "; checksum right, file removed"
	}
	counters := step.NewFact(step.Good, "", received.String())
	if !received.Counted {
		counters.Mark = step.Neutral
	}
	result.facts = append(result.facts, step.NewFact(step.Good, "", measured), counters)
	result.summary, result.proved = subject+" reads at "+speed, true
	return result, nil
}

// awaitDisks waits for the kernel to find the disks behind a connection.
func awaitDisks(ctx context.Context, proof *step.Proof, r remote) (disks []string, err error) {
	found := proof.Await(ctx, func() (string, bool) {
		disks = disksOf(proof.View, r.protocol, recordOf(proof.View, r.name()))
		disks = slices.DeleteFunc(disks, func(disk string) bool { return !proof.Exists(disk) })
		return "Waiting for the disks of " + r.host, len(disks) > 0
	})
	if !found {
		return nil, notProved.Finding(r.host, r.host+" accepts "+r.protocol.facts().Title+", but shows this node no disk.",
			"Run \"rdma-setup doctor\" there.")
	}
	return disks, nil
}
