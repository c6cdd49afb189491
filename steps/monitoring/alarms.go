package monitoring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/assets"
	"rdma-setup/internal/change"
	"rdma-setup/internal/host"
	"rdma-setup/internal/lazy"
	"rdma-setup/internal/pkgmgr"
	"rdma-setup/internal/text"
	"rdma-setup/steps/step"
)

// The ways in which an alarm can reach somebody.
const (
	byLogin    = "login"
	byMail     = "mail"
	byExporter = "exporter"
	byCommand  = "command"
)

const loginScript = "/etc/profile.d/rdma-setup-alarm.sh"

var (
	alarmsKey = step.ListKey{
		Name:    "monitoring.alarms",
		About:   "how to tell of a fault: a line at login, mail, node_exporter (which is installed), or a command of your own",
		Default: "At first login, and mail or command where their answers are given",
		Allowed: []string{byLogin, byMail, byExporter, byCommand},
		Names:   func(way string) string { return "the alarm by " + way },
	}
	mailKey = step.TextKey{
		Name:    "monitoring.mail_to",
		About:   "the address that an alarm is mailed to, through the machine's sendmail",
		Default: "root",
		Check:   checkMailAddress,
	}
	commandKey = step.TextKey{
		Name:  "monitoring.command",
		About: "a program of root's, which is run with the arguments fault, over or test, and then the message",
		Check: checkProgram,
	}
	// plainAddress needs no quoting in a unit, and cannot be taken for an option.
	plainAddress = lazy.Regexp(`^\w[\w.+-]{0,63}(@[\w.-]{1,253})?$`)
)

var exporterPackages = map[string]string{"debian": "prometheus-node-exporter"}

func checkMailAddress(address string) error {
	if !plainAddress().MatchString(address) {
		return fmt.Errorf("%q is not one mail address, such as root or ops@example.org", address)
	}
	return nil
}

func checkProgram(file string) error {
	if checkFolder(file) != nil {
		return errors.New("give a program's full path, of letters, digits, dots and dashes, and no arguments")
	}
	return nil
}

// askAlarms offers what the machine has.
func askAlarms(look *step.Look) []string {
	options := []step.Option{{Value: byLogin, Label: "A line at login", Hint: "for as long as a fault lasts", Recommended: true}}
	if look.HasProgram("sendmail") || look.IsAnswered(mailKey) {
		options = append(options, step.Option{Value: byMail, Label: "Mail", Hint: "through sendmail", Recommended: look.IsAnswered(mailKey)})
	}
	if exporterPackage(look) != "" && (!findExporter(look.View).runs || slices.Contains(alarmsKey.Values(look), byExporter)) {
		options = append(options, step.Option{Value: byExporter, Label: "node_exporter", Hint: "for Prometheus; opens port 9100"})
	}
	options = append(options,
		step.Option{Value: byCommand, Label: "A command of your own", Hint: "for chat or a pager", Recommended: look.IsAnswered(commandKey)})
	ways := look.Tick(alarmsKey, "How should a fault reach you? Each tells of it once, and of its end once:", options)
	if slices.Contains(ways, byMail) {
		look.Enter(mailKey, "Mail it to whom?", "root")
	}
	if slices.Contains(ways, byCommand) {
		look.Enter(commandKey, "Which program? It gets fault, over or test, and then the message:", "")
	}
	return ways
}

// unusedAnswers names an address or a program that would never be used.
func unusedAnswers(look *step.Look, ways []string) (warnings []string) {
	for way, key := range map[string]step.TextKey{byMail: mailKey, byCommand: commandKey} {
		if look.IsAnswered(key) && !slices.Contains(ways, way) && !look.Attended {
			warnings = append(warnings, key.Name+" is not used, because "+alarmsKey.Name+" does not list \""+way+"\".")
		}
	}
	slices.Sort(warnings)
	return warnings
}

func exporterPackage(look *step.Look) string {
	platform, err := pkgmgr.PlatformOf(look.View)
	if err != nil {
		return ""
	}
	return pkgmgr.Lookup(platform, exporterPackages)
}

// alarmFlags are those of "rdma-setup monitor" for the chosen ways.
func alarmFlags(look *step.Look, ways []string) (flags []string) {
	if slices.Contains(ways, byLogin) {
		flags = append(flags, "--login")
	}
	if slices.Contains(ways, byMail) {
		flags = append(flags, "--mail", cmp.Or(mailKey.Value(look), "root"))
	}
	if slices.Contains(ways, byCommand) {
		flags = append(flags, "--command", commandKey.Value(look))
	}
	return flags
}

// planAlarms refuses a way that could reach nobody.
func planAlarms(ctx context.Context, look *step.Look, ways []string) (actions []step.Action, err error) {
	program := commandKey.Value(look)
	switch {
	case slices.Contains(ways, byMail) && !look.HasProgram("sendmail"):
		return nil, errors.New("an alarm by mail needs sendmail, which this machine lacks; install a mail program such as postfix or msmtp-mta")
	case slices.Contains(ways, byCommand) && !look.Exists(cmp.Or(program, "/none")):
		return nil, fmt.Errorf("an alarm by command needs a program on this node in %s, and has %q", commandKey.Name, program)
	case slices.Contains(ways, byCommand):
		if err := look.CheckTrusted(program); err != nil {
			return nil, err
		}
	}
	if slices.Contains(ways, byExporter) && !findExporter(look.View).runs {
		if exporterPackage(look) == "" {
			return nil, errors.New("rdma-setup installs node_exporter only on Debian and Ubuntu; start your own, and it is found")
		}
		if actions, err = look.Supply.Ensure(ctx, look.View, []string{exporterPackage(look)}); err != nil {
			return nil, err
		}
		for i := range actions {
			if actions[i].Kind == change.InstallPackages {
				actions[i].Serves = alarmsKey.Part(byExporter)
			}
		}
		step.ReplanAfter(actions)
	}
	if slices.Contains(ways, byLogin) {
		script := step.EnsureFile(look.View, "Show a fault to whoever logs in", loginScript, assets.Text("templates/monitor-login.sh"))
		part := alarmsKey.Part(byLogin)
		part.Follows = true
		actions = append(actions, change.Serving(part, script)...)
	}
	return actions, nil
}

// proveAlarms sends a test each way, but only in a run that has changed something, so that a repeated run wakes nobody.
func proveAlarms(ctx context.Context, proof *step.Proof, report *step.Report) error {
	ways := alarmsKey.Values(proof.Look)
	flags := alarmFlags(proof.Look, ways)
	if !proof.Changed || len(flags) == 0 {
		return nil
	}
	program, _, err := change.PlanOwnCopy(proof.View, "")
	if err != nil {
		return err
	}
	proof.ShowWork("Sending a test alarm", -1)
	output, err := host.Output(ctx, proof.Machine, host.Command{Args: append([]string{program, "monitor", "--test"}, flags...)})
	if err != nil {
		return cmp.Or[error](ctx.Err(), notProved.Finding("alarm", "The test alarm failed: "+strings.TrimSpace(output),
			"Mend that, and try it with: "+program+" monitor --test "+strings.Join(flags, " ")))
	}
	if slices.Contains(ways, byLogin) {
		shown, _ := host.Output(ctx, proof.Machine, host.Command{Args: []string{"sh", "-ic", ". " + loginScript}})
		if !strings.Contains(shown, "a test") {
			return notProved.Finding("alarm", "A login shell did not show the test alarm.", "Look at "+loginScript+".")
		}
		report.Add(step.Good, "Login", "a shell showed the test line")
	}
	if slices.Contains(ways, byMail) {
		report.Add(step.Waiting, "Mail", "sendmail took a test for "+cmp.Or(mailKey.Value(proof.Look), "root")+"; see that it arrives")
	}
	if slices.Contains(ways, byCommand) {
		report.Add(step.Good, "Command", commandKey.Value(proof.Look)+" took a test")
	}
	return nil
}

func status(ctx context.Context, look *step.Look) []step.Item {
	if !look.Exists(unitDir + timer) {
		return nil
	}
	minutes, _ := minutesKey.Value(look)
	item := step.Item{Kind: "Monitoring", What: "every " + text.Count(cmp.Or(minutes, 5), "minute")}
	if ways := alarmsKey.Values(look); len(ways) > 0 {
		item.What += "; alarm by " + text.List(ways, "and")
	}
	if state, _ := look.Query(ctx, "systemctl", "is-active", timer); strings.TrimSpace(state) == "active" {
		item.Mark = step.Good
	} else if look.RunsPrograms() {
		item.Mark, item.What = step.Bad, "its timer is not running"
	}
	return []step.Item{item}
}
