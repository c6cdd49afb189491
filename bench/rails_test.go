package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"rdma-setup/internal/host"
	"rdma-setup/internal/host/hosttest"
	"rdma-setup/internal/seeded"
)

func server(name string, cards ...hosttest.Card) Node {
	return Node{Name: name, View: host.FromListing(hosttest.Server(cards...))}
}

func spell(pairing Pairing) string {
	var words []string
	for _, rail := range pairing.Rails {
		words = append(words, strings.ReplaceAll(rail.Client.Port.Device+"-"+rail.Server.Port.Device, "mlx5_", ""))
		if rail.Fault != nil {
			words = append(words, rail.Fault.Code)
		}
	}
	return strings.Join(append(words, pairing.Unpaired...), " ")
}

func TestRailsPairByNetworkHoweverTheyAreCabled(t *testing.T) {
	seeded.Check(t, 100, func(t *rapid.T) {
		order := rapid.Permutation([]int{0, 1, 2, 3}).Draw(t, "order")
		near, far := []hosttest.Card{hosttest.Management}, []hosttest.Card{hosttest.Management}
		for i, rail := range order {
			near = append(near, hosttest.RoCE.Addressed(fmt.Sprintf("10.0.%d.1/24", i)))
			far = append(far, hosttest.RoCE.Addressed(fmt.Sprintf("10.0.%d.2/24", rail)))
		}
		pairing, err := FindRails(server("a", near...), server("b", far...))
		if err != nil || len(pairing.Rails) != 4 {
			t.Fatal(spell(pairing), err)
		}
		for i, rail := range pairing.Rails {
			if rail.Client.Address() != fmt.Sprintf("10.0.%d.1", i) || rail.Server.Address() != fmt.Sprintf("10.0.%d.2", i) {
				t.Fatal(spell(pairing))
			}
		}
	})
}

func TestWhichPortsAreMeasured(t *testing.T) {
	management, ndr := hosttest.Management, hosttest.NDR
	onSubnet := func(n int) hosttest.Card { return ndr.With(fmt.Sprintf("DEV/ports/1/gids/0: fec0:0:0:%d::1", n)) }
	shared := func(host int) hosttest.Card { return hosttest.RoCE.Addressed(fmt.Sprintf("10.0.0.%d/24", host)) }
	named := server("a", management, ndr)
	named.Device = "mlx5_0"
	replaced := func(cards ...hosttest.Card) Node {
		lines := strings.Split(hosttest.Server(cards...), "\n")
		lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, "fe80::") })
		return Node{Name: "b", View: host.FromListing(strings.Join(lines, "\n"))}
	}
	for want, nodes := range map[string][2]Node{
		"1-1 2-2":                     {server("a", management, ndr, ndr), server("b", management, ndr, ndr)},
		"0-0":                         {named, server("b", management, ndr)},
		"0-1 1-0":                     {replaced(onSubnet(1), onSubnet(2)), replaced(onSubnet(2), onSubnet(1))},
		"0-0 1-1":                     {server("a", shared(1), shared(129)), server("b", shared(2), shared(130))},
		"0-1 1-2":                     {server("a", shared(1), shared(129)), server("b", management, shared(2), shared(130))},
		"0-0 mlx5_1 on a":             {server("a", ndr, ndr), server("b", ndr)},
		"0-0 1-1 network.no-link 2-2": {server("a", ndr, ndr, ndr), server("b", ndr, ndr.At(0), ndr)},
	} {
		if pairing, err := FindRails(nodes[0], nodes[1]); err != nil || spell(pairing) != want {
			t.Errorf("got %s, want %s: %v", spell(pairing), want, err)
		}
	}
	dead := server("a", management, ndr.At(0))
	if _, err := FindRails(dead, dead); !hasCode(err, "network.no-link") {
		t.Errorf("a dead fabric beside a management card: %v", err)
	}
}

func TestAPathGetsTheQueuePairsAndThePartitionThatItNeeds(t *testing.T) {
	const bond = "NET/master -> ../bond0;DEV/ports/1/gid_attrs/ndevs/0: bond0;/sys/class/net/bond0/lower_eth0/mtu: 1;" +
		"/sys/class/net/bond0/lower_eth1/mtu: 1;/sys/class/net/bond0/bonding/mode: "
	bonded := hosttest.RoCE.At(100).Addressed("10.0.0.1/24")
	for want, card := range map[string]hosttest.Card{
		"-F --report_gbits -q 4 --run":           hosttest.NDR,
		"-F --report_gbits --run":                hosttest.NDR.At(200),
		"-x 3 --report_gbits -q 8 --run":         bonded.With(bond + "802.3ad 4"),
		"-x 3 --report_gbits --run":              bonded.With(bond + "active-backup 1"),
		"-F --pkey_index=1 --report_gbits --run": hosttest.NDR.At(100).With("DEV/ports/1/pkeys/0: 0x7fff;DEV/ports/1/pkeys/1: 0x8007"),
	} {
		if got := clientCommand(t, Test{Operation: Read}, server("a", card), server("b", card)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheVerdictNamesTheSlowRail(t *testing.T) {
	ndr := hosttest.NDR
	for _, c := range []struct {
		third           hosttest.Card
		alone, together float64
		grade           Grade
		says            string
	}{
		{ndr, 380, 370, Healthy, "the weakest rail, mlx5_2, is at 95% of the ceiling"},
		{ndr, 120, 120, Slow, "on mlx5_2, only 30% of the ceiling"},
		{ndr.At(100), 98, 98, Slow, "on mlx5_2, only 25% of the best rail's 390 Gb/s"},
		{ndr, 380, 190, Slow, "on mlx5_2, only 50% of its own speed when all rails run at once"},
	} {
		pairing, _ := FindRails(server("a", ndr, ndr, c.third), server("b", ndr, ndr, ndr))
		var rails []RailResult
		for i, gbps := range [][2]float64{{390, 390}, {390, 390}, {c.alone, c.together}} {
			rail := pairing.Rails[i].Result()
			rail.Note(Result{Test: Test{Operation: Write}, Table: Table{Rows: []Row{{Bytes: 65536, Gbps: &gbps[0]}}}}, nil)
			rail.TogetherGbps = gbps[1]
			rails = append(rails, rail)
		}
		if got := JudgeRails(rails); got.Grade != c.grade || !strings.Contains(got.Summary, c.says) || rails[0].Verdict.Grade != Healthy {
			t.Errorf("got %+v, want %s", got, c.says)
		}
	}
}

// sharedLink stands in for perftest on rails that divide 600 Gb/s among those that run.
type sharedLink struct {
	clients atomic.Int32
	breaks  string // a device whose client fails after a while
}

func (l *sharedLink) Run(ctx context.Context, command host.Command, onLine func(string)) error {
	if !command.EndsWithCaller {
		return nil
	}
	if !slices.Contains(command.Args, "127.0.0.1") {
		onLine(banner)
		<-ctx.Done()
		return ctx.Err()
	}
	l.clients.Add(1)
	defer l.clients.Add(-1)
	onLine(strings.TrimSpace(bandwidthHeading))
	for second := 0; second < 3 || !slices.Contains(command.Args, l.breaks); second++ {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
			onLine(fmt.Sprintf("65536 9 0 %d.00 1", 600/l.clients.Load()))
		}
	}
	return &host.ExitError{Program: "perftest", Status: 1}
}

func TestOnlyReadingsWhileAllRailsRunCountAsTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, breaks := range []string{"none", "mlx5_1"} {
			link := &sharedLink{breaks: breaks}
			a, b := server("a", hosttest.NDR, hosttest.NDR, hosttest.NDR), server("b", hosttest.NDR, hosttest.NDR, hosttest.NDR)
			a.Programs, b.Programs = link, link
			pairing, _ := FindRails(a, b)
			var shown []Row
			rows, err := live.RunTogether(t.Context(), pairing.Usable(), func(sums []Row) { shown = sums })
			if link.clients.Load() != 0 || (err == nil) != (breaks == "none") {
				t.Fatal(breaks, err, link.clients.Load())
			}
			if err == nil && (len(rows) != 3 || *rows[0].Gbps != 200 || len(shown) != 3 || *shown[0].Gbps != 600) {
				t.Error(rows, shown)
			}
		}
	})
}

func TestARailInASharedNetworkIsNotCalledThroughAnother(t *testing.T) {
	node := func(name string, host int) Node {
		at := func(third int) hosttest.Card {
			return hosttest.RoCE.Addressed(fmt.Sprintf("10.0.%d.%d/23", third, host))
		}
		return server(name, at(0), at(1).With("$ ib_write_bw --help:   --bind_source_ip  Source IP"))
	}
	pairing, _ := FindRails(node("a", 1), node("b", 2))
	byCM := Test{Operation: Write, Latency: true, Options: Options{Extra: []string{"-R"}}}
	if err := byCM.checkAble(t.Context(), pairing.Rails[1].Path); !Unsupported(err) {
		t.Errorf("without the option: %v", err)
	}
	pairing.FindSourceOption(t.Context())
	for want, test := range map[string]Test{"-H 10.0.0.2": {Operation: Write, Latency: true}, "-R --bind_source_ip 10.0.1.1 10.0.1.2": byCM} {
		if _, client := test.Commands(pairing.Rails[1].Path); !strings.HasSuffix(host.Quote(client), want) || client[2] != "mlx5_1" {
			t.Errorf("got %s, want %s", client, want)
		}
	}
	if _, client := byCM.Commands(pairing.Rails[0].Path); !strings.HasSuffix(host.Quote(client), "-R 10.0.0.2") {
		t.Error(client)
	}
}
