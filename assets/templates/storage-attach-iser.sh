sessions() {
	iscsiadm --mode session 2>/dev/null | sed -n "s/^iser: \[\([0-9]*\)\] $server:$port,.*/\1/p"
}

disks() {
	for session in $(sessions); do
		ls -d /sys/class/iscsi_session/session"$session"/device/target*/*/block/* 2>/dev/null | sed 's|.*/||'
	done
}

targets() { iscsiadm --mode node --portal "$server:$port" --interface iser "$@"; }

start() {
	modprobe -a $modules
	timeout 60 iscsiadm --mode discovery --type sendtargets --portal "$server:$port" --interface iser --op new ||
		fail "$server offers no iSCSI disk to this node. Its answer storage.serve must name" \
			"$(sed -n 's/^InitiatorName=//p' /etc/iscsi/initiatorname.iscsi) after the disk"
	# The distribution's own service would hold up a boot while the server is away.
	targets --op update --name node.startup --value manual
	targets --login || [ $? = 15 ] || fail "$server does not accept iSER"
}

stop() {
	refuse_if_busy
	for session in $(sessions); do iscsiadm --mode session --sid "$session" --logout; done
	targets --op delete 2>/dev/null || true
	iscsiadm --mode node --portal "$server:$port" >/dev/null 2>&1 ||
		iscsiadm --mode discoverydb --type sendtargets --portal "$server:$port" --op delete 2>/dev/null || true
}
