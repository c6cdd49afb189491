package host

import (
	"cmp"
	"os"
	"slices"
	"sync"

	"mvdan.cc/sh/v3/shell"

	"rdma-setup/internal/lazy"
)

var clushSetting = lazy.Regexp(`(?m)^(ssh_path|ssh_user|ssh_options)[ \t]*[:=][ \t]*(.*?)\s*$`)

// SSH is the ssh program with the options by which this site reaches its nodes. A site that uses ClusterShell
// keeps those in clush.conf, and any other has them in ssh's own config, which ssh reads for itself.
var SSH = sync.OnceValue(func() []string {
	home := os.Getenv("HOME")
	if caller := SudoCaller(); caller != nil {
		home = caller.Home
	}
	var configs []string
	for _, file := range []string{
		cmp.Or(os.Getenv("CLUSTERSHELL_CFGDIR"), "/etc/clustershell") + "/clush.conf",
		home + "/.local/etc/clustershell/clush.conf",
		cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config") + "/clustershell/clush.conf",
		home + "/.clush.conf",
	} {
		configs = append(configs, Local().Text(file))
	}
	return sshFromClush(configs)
})

// sshFromClush reads the contents of clush.conf files, of which a later one outranks an earlier.
func sshFromClush(configs []string) []string {
	words := map[string][]string{}
	for _, config := range configs {
		for _, match := range clushSetting().FindAllStringSubmatch(config, -1) {
			words[match[1]], _ = shell.Fields(match[2], nil) // a value that cannot be read counts as none
		}
	}
	if len(words["ssh_path"]) == 0 {
		words["ssh_path"] = []string{"ssh"}
	}
	args := slices.Concat(words["ssh_path"], words["ssh_options"])
	for _, user := range words["ssh_user"] {
		args = append(args, "-o", "User="+user)
	}
	return args
}
