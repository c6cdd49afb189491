package bench

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"

	"rdma-setup/internal/lazy"
)

// reportField reads what --out_json writes. That is often not JSON: older releases quote no names, and leave commas over.
var reportField = lazy.Regexp(`(?i)\b(test|MsgSize|n_iterations|BW_average|MsgRate|t_typical|t_avg|` +
	`percentile_99(?:\.9)?)"? ?: *"?([\w.+-]+)`)

var errNoUnit = errors.New("--out_json does not say whether its bandwidth is in MiB/s or Gb/s, and its message rate does not show it")

// readReports reads the results of one or more files from --out_json.
func readReports(output string) (rows []Row, err error) {
	if !strings.Contains(strings.ToLower(output), "msgsize") {
		return nil, nil
	}
	// The fields may come in any order, so one that comes again starts the next report.
	reports := []map[string]string{{}}
	for _, field := range reportField().FindAllStringSubmatch(output, -1) {
		name := strings.ToLower(field[1])
		if reports[len(reports)-1][name] != "" {
			reports = append(reports, map[string]string{})
		}
		reports[len(reports)-1][name] = strings.ToLower(field[2])
	}
	for _, report := range reports {
		if row, ok := rowOf(report); ok {
			rows = append(rows, row)
		} else if report["bw_average"] != "" {
			err = errNoUnit
		}
	}
	return rows, err
}

func rowOf(fields map[string]string) (row Row, ok bool) {
	report := map[string]float64{}
	for name, field := range fields {
		if value, err := strconv.ParseFloat(field, 64); err == nil && value >= 0 && value < 1e15 {
			report[name] = value
		}
	}
	figure := func(name string) *float64 {
		if value, ok := report[name]; ok {
			return &value
		}
		return nil
	}
	row = Row{Bytes: int(report["msgsize"]), Iterations: int(report["n_iterations"]), TypicalUS: cmp.Or(figure("t_typical"), figure("t_avg")),
		AverageUS: figure("t_avg"), P99US: figure("percentile_99"), P999US: figure("percentile_99.9")}
	if match := title().FindStringSubmatch(strings.ReplaceAll(strings.TrimPrefix(fields["test"], "rdma_"), "_", " ")); match != nil {
		row.Program = Test{Operation: match[1], Latency: match[2] == "latency"}.Program()
	}
	// The unit is not written down, but the message rate, in millions a second, gives the same bandwidth in a known one.
	byRate := report["msgrate"] * report["msgsize"] * 8 / 1000
	for _, gbps := range []float64{report["bw_average"], report["bw_average"] * gbpsPerMiB} {
		if byRate > 0 && math.Abs(gbps/byRate-1) < 0.5 {
			row.Gbps = &gbps
		}
	}
	return row, row.Bytes > 0 && (row.Gbps != nil || row.TypicalUS != nil)
}
