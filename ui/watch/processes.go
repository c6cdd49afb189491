package watch

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"rdma-setup/internal/host"
)

var resourceQuery = host.Query{Words: []string{"rdma", "resource", "show"}, Deadline: 2 * time.Second}

// housekeeping is the parts of the kernel that hold every device, whatever it is used for.
var housekeeping = []string{"ib_core", "ib_ipoib", "mlx4_ib", "mlx5_ib", "ib_umad", "ib_cm", "ib_srp", "ib_srpt", "rds_rdma", "smc"}

// readProcesses finds who has a protection domain on each device, as whatever moves data must. The kernel tells that to any user.
func readProcesses(ctx context.Context, view *host.View) map[string][]Process {
	output, _ := host.Allow(view, resourceQuery).Query(ctx, "rdma", "--json", "resource", "show", "pd")
	var domains []struct {
		Device string `json:"ifname"`
		PID    int    `json:"pid"`
		Name   string `json:"comm"`
	}
	_ = json.Unmarshal([]byte(output), &domains) // without the program, nobody is named
	holders := map[string][]Process{}
	for _, domain := range domains {
		holder := Process{domain.PID, strings.Trim(domain.Name, "[]")}
		isUser := holder.PID != 0 || holder.Name != "" && !slices.Contains(housekeeping, holder.Name)
		if isUser && !slices.Contains(holders[domain.Device], holder) {
			holders[domain.Device] = append(holders[domain.Device], holder)
		}
	}
	return holders
}

// describeProcesses folds a job's ranks into one entry.
func describeProcesses(processes []Process) string {
	var names []string
	byName := map[string][]Process{}
	for _, p := range processes {
		byName[p.Name] = append(byName[p.Name], p)
		if len(byName[p.Name]) == 1 {
			names = append(names, p.Name)
		}
	}
	for i, name := range names {
		switch all := byName[name]; {
		case len(all) > 1:
			names[i] += " ×" + strconv.Itoa(len(all))
		case all[0].PID == 0:
			names[i] += " (kernel)"
		default:
			names[i] += " (" + strconv.Itoa(all[0].PID) + ")"
		}
	}
	return strings.Join(names, ", ")
}
