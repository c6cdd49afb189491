package bench

import "testing"

func TestVerdicts(t *testing.T) {
	const qdr, hdr, device = "40 Gb/sec (4X QDR)", "200 Gb/sec (4X HDR)", "/sys/class/infiniband/x/device/"
	old, current := card("a", "15b3:673c", qdr, 5, 8, ""), card("a", "15b3:101b", hdr, 16, 16, "")
	ethernet := func(name, address string) Node { return roce(name, address, 3, "/sys/class/net/eth0/speed: 100000") }
	for name, c := range map[string]struct {
		a, b       Node
		gbps       float64
		risen      []string
		grade      Grade
		bottleneck string
	}{
		"QDR in its own slot": {old, card("b", "15b3:673c", qdr, 5, 8, ""), 25, nil, Healthy, "slot"},
		"HDR":                 {current, card("b", "15b3:101b", hdr, 16, 16, ""), 190, nil, Healthy, "link"},
		"HDR at 13":           {current, card("b", "15b3:101b", hdr, 16, 16, ""), 13, nil, Slow, "unknown"},
		"errors":              {current, card("b", "15b3:101b", hdr, 16, 16, ""), 13, []string{"symbol_error by 9"}, Slow, "errors"},
		"the peer's bad slot": {current, card("b", "15b3:101b", hdr, 2.5, 8, device+"max_link_width: 16"), 13, nil, Slow, "slot"},
		"one lane":            {old, card("b", "15b3:673c", "10 Gb/sec (1X QDR)", 5, 8, ""), 7.8, nil, Slow, "link"},
		"an older peer":       {current, card("b", "15b3:1003", "56 Gb/sec (4X FDR)", 8, 8, ""), 49, nil, Healthy, "slot"},
		"far cores": {current,
			card("b", "15b3:101b", hdr, 16, 16,
				"/sys/devices/system/node/online: 0-1\n"+device+"local_cpulist: 8\n/proc/self/status: Cpus_allowed_list: 0"), 120, nil, Slow, "numa"},
		"small packets on RoCE": {ethernet("a", "192.0.2.1"), ethernet("b", "192.0.2.2"), 83, nil, Slow, "mtu"},
		"a cloud":               {card("a", "1ded:107f", hdr, 8, 16, ""), card("b", "1ded:107f", hdr, 8, 16, ""), 5, nil, Unjudged, ""},
	} {
		result := Result{Test: Test{Operation: Write}, Table: Table{MTU: 1024, Rows: []Row{{Bytes: 65536, Gbps: &c.gbps}}}}
		got := Judge(result, pathBetween(t, c.a, c.b), c.risen)
		if got.Grade != c.grade || got.Bottleneck != c.bottleneck || c.grade == Slow && got.Fix == "" {
			t.Errorf("%s: %+v", name, got)
		}
		result.Rows[0].Bytes = 64
		if got := Judge(result, pathBetween(t, c.a, c.b), nil); got.Grade != Unjudged {
			t.Errorf("%s, with small messages: %+v", name, got)
		}
	}
}
