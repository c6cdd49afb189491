package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rdma-setup/internal/seeded"
)

func TestRowsTakeTheirUnitFromTheHeading(t *testing.T) {
	seeded.Check(t, 200, func(t *rapid.T) {
		unit := rapid.SampledFrom([]string{"Gb/sec", "MB/sec", "MiB/sec"}).Draw(t, "unit")
		gap := rapid.StringMatching("[ \t]{1,4}").Draw(t, "gap")
		want := float64(rapid.IntRange(1, 99999).Draw(t, "hundredths")) / 100
		rows := saved(t, fmt.Sprintf(" #bytes  #iterations  BW peak[%s]  BW average[%[1]s]  MsgRate[Mpps]\n "+
			"65536%s5000%[2]s1.00%[2]s%.2f%[2]s0.1\n----\n", unit, gap, want)).Rows
		if unit != "Gb/sec" {
			want *= 0.008388608
		}
		if len(rows) != 1 || rows[0].Bytes != 65536 || math.Abs(*rows[0].Gbps-want) > 1e-9 {
			t.Fatalf("%+v, want %v", rows, want)
		}
	})
}

func saved(t rapid.TB, output string) Table {
	t.Helper()
	table, err := ReadSaved([]byte(output))
	if err != nil {
		t.Fatal(err)
	}
	return table
}

const (
	bandwidthHeading = " #bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]\n"
	latencyHeading   = " #bytes #iterations t_min[usec] t_max[usec] t_typical[usec] t_avg[usec] t_stdev[usec] 99% percentile[usec] " +
		"99.9% percentile[usec]\n"
)

func TestEveryKindOfTable(t *testing.T) {
	for output, want := range map[string]string{
		"#bytes #iterations t_min[usec] t_max[usec] t_typical[usec]\n2 1000 1.1 9.0 1.5": "1.5 µs",
		latencyHeading + "2 1000 1 9 1.5 1.7 0.2 3 8":                                    "1.5 µs",
		latencyHeading + "#, cycles\n1, 900\n" + latencyHeading +
			"2 1000 900 5000 1000 1100 -nan 3000 4000": "1000 cycles",
		"#bytes #iterations t_avg[usec] tps average\n2 80000 1.25 400000.1":                                  "1.25 µs",
		"#bytes #sl #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]\n64 3 1000 9 8 0.1":         "8 Gb/s",
		"#bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps] CPU_Util[%]\n64 1000 9 8 0.1 5": "8 Gb/s",
		"#bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps] BW Port1[Gb/sec] MsgRate Port1[Mpps] BW Port2[Gb/sec] " +
			"MsgRate Port2[Mpps]\n64 9 0 8 2 4 1 4 1": "8 Gb/s",
		"node01: " + bandwidthHeading +
			"node01: 64 1000 9 8 0.1": "8 Gb/s",
		"\ufeff$ ib_write_bw b\r\n" + strings.ToUpper(bandwidthHeading) +
			"\r\n\r\n64\t1000 9 8 0.1\r\n": "8 Gb/s",
		bandwidthHeading + "Correlation coefficient r^2: 0.7 < 0.9\n32 1000 0.00 0.00 0.0\n64 1000 9 8 0.1": "8 Gb/s",
	} {
		rows := saved(t, output).Rows
		if value, unit := rows[0].Figure(); len(rows) != 1 || fmt.Sprint(value, " ", unit) != want {
			t.Errorf("%q gives %d rows, with %v %s", output, len(rows), value, unit)
		}
	}
}

func TestADamagedRowIsReported(t *testing.T) {
	table := saved(t, bandwidthHeading+"32 1000 9 8 0.1\n64 1000 9")
	if len(table.Rows) != 1 || !slices.Equal(table.Unread, []int{3}) {
		t.Errorf("%+v", table)
	}
	for _, output := range []string{"", "64 1000 9 8 0.1", bandwidthHeading, `{"BW_average": 9}`} {
		if _, err := ReadSaved([]byte(output)); !errors.Is(err, ErrNotOutput) {
			t.Errorf("%q: %v", output, err)
		}
	}
}

func TestEveryKnownComplaintHasACauseAndAFix(t *testing.T) {
	for _, known := range knowledge().Failures {
		for _, sign := range known.signs() {
			_, err := ReadSaved([]byte("---\n " + strings.ToUpper(sign) + " 7\n" + append(known.With, "")[0]))
			if !hasCode(err, known.Code) || known.Why == "" || known.Fix == "" {
				t.Errorf("%q: %v", sign, err)
			}
		}
	}
}

func FuzzReadSaved(f *testing.F) {
	f.Add([]byte(bandwidthHeading + "64 1000 9 8 0.1"))
	f.Add([]byte("Send Latency Test\n#, usec\n1, 2.5\n" + latencyHeading + "2 1000 1 9 1.5 1.7 0.2 3 8"))
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := ReadSaved(data)
		if _, jsonErr := json.Marshal(table); jsonErr != nil || (err == nil) != (len(table.Rows) > 0) {
			t.Fatal(err, jsonErr)
		}
		for _, row := range table.Rows {
			if value, _ := row.Figure(); value < 0 || row.Bytes < 0 {
				t.Fatalf("%+v", row)
			}
		}
	})
}
