package host

import (
	"cmp"
	"os"
	"os/user"
	"strconv"
	"strings"
)

// Account is a user to run a program as.
type Account struct {
	Name, Home string
	UID, GID   int
	groups     []uint32
}

// SudoCaller returns the user who started us through sudo, or nil. Their ssh keys and config are the ones to use.
func SudoCaller() *Account {
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	if os.Geteuid() != 0 || uidErr != nil || gidErr != nil || uid == 0 {
		return nil
	}
	account := &Account{Name: os.Getenv("SUDO_USER"), Home: os.Getenv("SUDO_HOME"), UID: uid, GID: gid}
	// A static program cannot see LDAP users. ssh looks their home up for itself.
	if known, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		account.Home = known.HomeDir
		ids, _ := known.GroupIds()
		for _, id := range ids {
			if n, err := strconv.ParseUint(id, 10, 32); err == nil {
				account.groups = append(account.groups, uint32(n))
			}
		}
	}
	return account
}

// Builder returns the ordinary user that root should compile as, or nil when we are one already.
func Builder() *Account {
	if os.Geteuid() != 0 {
		return nil
	}
	const nobody = 65534
	return cmp.Or(SudoCaller(), &Account{Name: "nobody", UID: nobody, GID: nobody})
}

// Sudo wraps a command line in sudo, keeping the user's proxy, ssh agent and colour settings.
func Sudo(args ...string) Command {
	var kept []string
	for _, name := range []string{"http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSH_AUTH_SOCK",
		"NO_COLOR"} {
		if os.Getenv(name) != "" {
			kept = append(kept, name)
		}
	}
	sudo := []string{"sudo"}
	if len(kept) > 0 {
		sudo = append(sudo, "--preserve-env="+strings.Join(kept, ","))
	}
	return Command{Args: append(append(sudo, "--"), args...)}
}

// UserStateDir is where an ordinary user's results are kept.
func UserStateDir() string {
	home, _ := os.UserHomeDir() // without one, writing fails and says so
	return cmp.Or(os.Getenv("XDG_STATE_HOME"), home+"/.local/state") + "/rdma-setup"
}
