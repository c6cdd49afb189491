package alarm_test

import (
	"errors"
	"strings"
	"testing"

	"rdma-setup/internal/alarm"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host/hosttest"
)

func TestAFaultAndItsEndAreEachToldOnce(t *testing.T) {
	m := hosttest.New(t, "/usr/local/sbin/page:")
	var told []string
	works := true
	m.On("/usr/local/sbin/page", func(args []string) (string, error) {
		if !works {
			return "", errors.New("the pager is down")
		}
		told = append(told, args[len(args)-2])
		return "", nil
	})
	down := check.Finding{Code: "network.no-link", Subject: "a", Severity: check.Fail, Observed: "a is down."}
	other := check.Finding{Code: "network.no-link", Subject: "b", Severity: check.Fail, Observed: "b is down."}
	slow := check.Finding{Code: "network.slow", Severity: check.Warn, Observed: "a is slow."}
	ways := alarm.Ways{Login: true, Command: "/usr/local/sbin/page"}
	for i, look := range []struct {
		findings []check.Finding
		works    bool
		want     string
	}{
		{[]check.Finding{slow}, true, ""},
		{[]check.Finding{down}, false, ""},
		{[]check.Finding{down}, true, "fault"},
		{[]check.Finding{down}, true, "fault"},
		{[]check.Finding{other}, true, "fault fault"},
		{[]check.Finding{down, other}, true, "fault fault"},
		{nil, true, "fault fault over"},
		{nil, true, "fault fault over"},
	} {
		works = look.works
		err := ways.Tell(t.Context(), m.Machine, look.findings)
		hasFault := len(look.findings) > 0 && look.findings[0].Severity == check.Fail
		if got := strings.Join(told, " "); got != look.want || (err == nil) != works || m.Exists(alarm.LoginPath) != hasFault {
			t.Errorf("look %d: told %q, %v; the login line is %q", i+1, got, err, m.Text(alarm.LoginPath))
		}
	}
}
