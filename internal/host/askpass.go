package host

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// askpassVariable names the socket at which a password is on offer.
const askpassVariable = "RDMA_SETUP_ASKPASS"

// OfferPassword returns the variables with which ssh, run by the given user, takes a password from us and not from a terminal.
// ssh starts this program to fetch it, over a socket that only that user can reach. So it is in no file, argument or environment.
func OfferPassword(password string, uid int) (env []string, stop func(), err error) {
	dir, err := os.MkdirTemp("/tmp", "rdma-setup-askpass-")
	if err != nil {
		return nil, nil, err
	}
	socket := filepath.Join(dir, "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, nil, errors.Join(err, os.Remove(dir))
	}
	stop = func() {
		_ = listener.Close()
		_ = os.Remove(dir) // only an empty folder is at stake
	}
	if err := errors.Join(os.Chown(socket, uid, -1), os.Chown(dir, uid, -1)); err != nil {
		stop()
		return nil, nil, err
	}
	go func() {
		for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
			_, _ = io.WriteString(caller, password+"\n") // ssh reports one that does not arrive
			_ = caller.Close()
		}
	}()
	// Before OpenSSH 8.4, it takes a DISPLAY for ssh to ask a program.
	return []string{"SSH_ASKPASS=" + SelfPath(), "SSH_ASKPASS_REQUIRE=force", "DISPLAY=none", askpassVariable + "=" + socket}, stop, nil
}

// IsAskpass reports whether ssh has started this program in order to fetch a password.
func IsAskpass() bool { return os.Getenv(askpassVariable) != "" }

// AnswerAskpass prints the password that is on offer, if that is what ssh's prompt asks for.
func AnswerAskpass(prompt string, out io.Writer) error {
	if !strings.Contains(strings.ToLower(prompt), "password") {
		return errors.New("ssh asks for something other than a password: " + prompt)
	}
	offer, err := net.Dial("unix", os.Getenv(askpassVariable))
	if err != nil {
		return err
	}
	_, err = io.Copy(out, offer)
	return errors.Join(err, offer.Close())
}
