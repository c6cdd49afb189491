package redact

import (
	"net/netip"
	"path"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/expect"
	"rdma-setup/internal/seeded"
)

func TestEverySpellingOfOneThingGetsOneReplacement(t *testing.T) {
	r := New("key")
	r.AddHosts("me@gpu-07.lab.example.org")
	for _, spellings := range [][]string{
		{"0x0002c903000a0001", "0x2c903000a0001", "0002:c903:000a:0001", "fe80:0000:0000:0000:0002:c903:000a:0001", "00:00:10:87:fe:80:00:00:00:00:00:00:00:02:c9:03:00:0a:00:01"},
		{"02:11:22:33:44:55", "enx021122334455"},
		{"gpu-07", "GPU-07", "attach-nfs-gpu-07"},
	} {
		endings := map[string]bool{}
		for _, spelling := range spellings {
			replaced := strings.ReplaceAll(r.Text(spelling), ":", "")
			endings[replaced[len(replaced)-8:]] = true
			if replaced == strings.ReplaceAll(spelling, ":", "") || len(endings) > 1 {
				t.Errorf("%s gives %s", spelling, replaced)
			}
		}
	}
	const private = "gpu-12 gpu-07.lab.example.org at 10.1.2.3, 10.1.2.3:22 and 2001:db8::5/64; /home/anna"
	for _, part := range []string{"gpu-", "lab.", "10.1.2", "db8", "anna"} {
		if strings.Contains(r.Text(private), part) {
			t.Errorf("%s is left in %s", part, r.Text(private))
		}
	}
	const plain = "0000:3b:00.0 12:30:45 28.39.1002 6.1.0-50 1234567890123456 mlx5_0:1 127.0.0.1 255.255.255.0 0000:0000:0000:0000 fe80::"
	if r.Text(plain) != plain {
		t.Error(r.Text(plain))
	}
}

func TestAddressesShareANetworkOnlyIfTheyDid(t *testing.T) {
	seeded.Check(t, 300, func(t *rapid.T) {
		r := New(rapid.String().Draw(t, "key"))
		draw := func() netip.Addr {
			return netip.AddrFrom4([4]byte{10, rapid.Byte().Draw(t, "b"), rapid.Byte().Draw(t, "c"), 5})
		}
		a, b, bits := draw(), draw(), rapid.IntRange(8, 32).Draw(t, "bits")
		mapped, _ := netip.ParseAddr(r.Text(netip.AddrFrom16(a.As16()).StringExpanded()))
		must := expect.In(t, r.Address(a), r.Address(b), mapped)
		expect.Equal(must, netip.PrefixFrom(a, bits).Contains(b), netip.PrefixFrom(r.Address(a), bits).Contains(r.Address(b)))
		must.NotHold(r.Address(a) == a)
		expect.Equal(must, mapped.Unmap(), r.Address(a))
		expect.Equal(must, r.Text(a.String()), r.Address(a).String())
	})
}

func FuzzText(f *testing.F) {
	f.Add("node01.a 0x2c903000a0001 fe80::1/64 a@1.2.3.4 enx021122334455")
	f.Fuzz(func(t *testing.T, text string) {
		r := New("key")
		r.AddHosts("node01.a")
		if replaced := r.Text(text + " node01"); strings.HasSuffix(replaced, " node01") {
			t.Error(replaced)
		}
		r.File("proc/net/route", []byte(text))
	})
}

func TestALibrarysVersionIsNoAddress(t *testing.T) {
	for name, target := range map[string]string{
		"usr/lib/libibverbs.so.1": "libibverbs.so.1.14.44.0", "etc/alternatives/libmpi.so": "/usr/lib/libmpi.so.40.30.4.1",
	} {
		if got := New("key").Link(name, target); got != target {
			t.Errorf("%s leads to %s", name, got)
		}
	}
}

func TestAHostsNameIsTakenOutOfAFilesName(t *testing.T) {
	r := New("key")
	r.AddHosts("node1", "network")
	for name, changes := range map[string]bool{
		"etc/systemd/network/20-node2.network": true, "etc/exports.d/node1.exports": true, "etc/network/interfaces": false,
	} {
		if got := r.Path(name); (got != name) != changes || strings.Contains(got, "node") || path.Dir(got) != path.Dir(name) {
			t.Errorf("%s has become %s", name, got)
		}
	}
}
