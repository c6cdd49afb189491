package kernel

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rdma-setup/internal/change"
	"rdma-setup/internal/check"
	"rdma-setup/internal/host"
)

const (
	secureBootVariable = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
	// imageKey is the stem of the key that signs whole kernels.
	imageKey = change.StateDir + "/keys/kernel"
)

// dkmsCertificates are where DKMS keeps the key that it signs modules with: Ubuntu's place, then the usual one.
var dkmsCertificates = []string{"/var/lib/shim-signed/mok/MOK.der", "/var/lib/dkms/mok.pub"}

// Lockdown says whether the machine insists on signed code.
type Lockdown struct {
	SecureBoot bool
	Reason     string // empty when it does not insist
}

// ReadLockdown looks at the firmware and the kernel.
func ReadLockdown(view *host.View) Lockdown {
	variable, _ := view.Read(secureBootVariable)
	mode := view.Text("/sys/kernel/security/lockdown")
	switch {
	case len(variable) >= 5 && variable[4] == 1:
		return Lockdown{true, "Secure Boot is on"}
	case mode != "" && !strings.Contains(mode, "[none]"):
		return Lockdown{Reason: "the kernel is locked down"}
	case view.Text("/sys/module/module/parameters/sig_enforce") == "Y":
		return Lockdown{Reason: "the kernel enforces module signatures"}
	}
	return Lockdown{}
}

// finding is for a kernel that insists on signatures where no key can be enrolled.
func (l Lockdown) finding(release string) error {
	return &check.Finding{
		Code: "kernel.secure-boot-unsigned", Severity: check.Fail, Subject: release,
		Observed: "A driver built here could not be loaded, because " + l.Reason + ". Nothing was built.",
		Why:      "The kernel takes only modules signed by a key that it trusts, and without Secure Boot a key cannot be enrolled.",
		Fix:      "Boot without lockdown= and module.sig_enforce=, or switch Secure Boot on, or build a whole kernel.",
	}
}

func planSignImage(view *host.View, release string) []change.Action {
	var actions []change.Action
	if !view.Exists(imageKey + ".der") {
		create := change.Run("Make a key for signing kernels", "install", "-d", "-m", "700", change.StateDir+"/keys").
			AndThen("openssl", "req", "-new", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "36500", "-subj", "/CN=rdma-setup kernel key/",
				"-addext", "extendedKeyUsage=codeSigning", "-keyout", imageKey+".key", "-out", imageKey+".pem").
			AndThen("openssl", "x509", "-in", imageKey+".pem", "-outform", "DER", "-out", imageKey+".der")
		create.Irreversible = "The signing key stays in " + change.StateDir + "/keys, since the firmware may have been told to trust it."
		actions = append(actions, create)
	}
	return append(actions, sign("Sign the new kernel for Secure Boot", "/boot/vmlinuz-"+release))
}

func sign(summary, image string) change.Action {
	return change.Run(summary, "sbsign", "--key", imageKey+".key", "--cert", imageKey+".pem", "--output", image, image)
}

// PlanSignCopy signs the file that a kernel's entry really starts. systemd-boot starts a copy, which is made
// as the kernel is installed, and so before it is signed.
func (b BootLoader) PlanSignCopy(ctx context.Context, view *host.View, release string) []change.Action {
	entry := b.entry(release)
	if entry == nil || entry.image == "" || !ReadLockdown(view).SecureBoot || !view.Exists(imageKey+".pem") {
		return nil
	}
	if _, err := view.Query(ctx, "sbverify", "--cert", imageKey+".pem", entry.image); err == nil {
		return nil
	}
	return []change.Action{sign("Sign the copy that the boot loader starts", entry.image)}
}

// Enrolment is a key that the firmware must be told to trust.
type Enrolment struct {
	Certificate string
	Requested   bool // it only remains to confirm at the next boot
}

// ModuleEnrolment returns what must happen before the features' locally built modules can load, or nil.
func (k *Kernel) ModuleEnrolment(ctx context.Context, view *host.View, features []Feature) (*Enrolment, error) {
	if !ReadLockdown(view).SecureBoot {
		return nil, nil
	}
	for _, feature := range features {
		for _, module := range k.Modules(feature) {
			if k.Module(module) != Loadable || !view.Exists("/var/lib/dkms/"+dkmsPrefix+module) {
				continue
			}
			signer, err := view.Query(ctx, "modinfo", "-F", "signer", module)
			i := slices.IndexFunc(dkmsCertificates, view.Exists)
			if i < 0 || err == nil && strings.TrimSpace(signer) == "" {
				return nil, fmt.Errorf("DKMS built %s without signing it, and Secure Boot is on; set a signing key in /etc/dkms/framework.conf", module)
			}
			return enrolment(ctx, view, dkmsCertificates[i]), nil
		}
	}
	return nil, nil
}

// ImageEnrolment returns what must happen before a kernel that we signed can start, or nil.
func ImageEnrolment(ctx context.Context, view *host.View) *Enrolment {
	if !ReadLockdown(view).SecureBoot || !view.Exists(imageKey+".der") {
		return nil
	}
	return enrolment(ctx, view, imageKey+".der")
}

func enrolment(ctx context.Context, view *host.View, certificate string) *Enrolment {
	// mokutil's exit status differs between versions; its words do not.
	answer, _ := view.Query(ctx, "mokutil", "--test-key", certificate)
	if strings.Contains(answer, "already") && !strings.Contains(answer, "enrollment request") {
		return nil
	}
	return &Enrolment{certificate, strings.Contains(answer, "enrollment request")}
}

// Request plans the question to the firmware. It asks for a password, so it needs somebody at the terminal.
func (e Enrolment) Request() change.Action {
	action := change.Run("Ask the firmware to trust the signing key", "mokutil", "--import", e.Certificate).
		UndoneBy(change.Run("Withdraw that request, if it is still open", "mokutil", "--revoke-import").IfPossible())
	action.Terminal, action.Details = true, []string{"It asks you to make up a password, which you type once more at the next boot."}
	action.Irreversible = "A key that was enrolled stays trusted until you run \"mokutil --delete " + e.Certificate + "\"."
	return action
}

// Guide says what to do at the console.
func (e Enrolment) Guide() string {
	guide := "Secure Boot must be told to trust this machine's signing key. "
	if !e.Requested {
		guide += "Run \"mokutil --import " + e.Certificate + "\" and make up a password. "
	}
	return guide + "At the next boot a blue screen waits on the console for a few seconds: press a key, choose Enroll MOK, Continue " +
		"and Yes, and type that password."
}
