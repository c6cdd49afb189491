subsystem=/sys/kernel/config/nvmet/subsystems/$nqn
listener=/sys/kernel/config/nvmet/ports/$port
hosts=/sys/kernel/config/nvmet/hosts

admit() {
	[ -n "$initiators" ] || { echo 1 >"$subsystem/attr_allow_any_host"; return; }
	echo 0 >"$subsystem/attr_allow_any_host"
	for initiator in $initiators; do
		mkdir -p "$hosts/$initiator"
		[ -L "$subsystem/allowed_hosts/$initiator" ] || ln -s "$hosts/$initiator" "$subsystem/allowed_hosts/"
	done
}

# All disks share the listener, whose address can change only while it has none.
follow_address() {
	disks=$(ls "$listener/subsystems" 2>/dev/null) && [ "$(cat "$listener/addr_traddr")" != "$address" ] || return 0
	! ip -o address | grep -qF " $(cat "$listener/addr_traddr")/" || return 0
	rm -f "$listener"/subsystems/*
	echo "$address" >"$listener/addr_traddr"
	for other in $disks; do ln -s "${subsystem%/*}/$other" "$listener/subsystems/"; done
}

start() {
	modprobe -a $modules
	mkdir -p "$subsystem"
	admit
	follow_address
	[ ! -e "$listener/subsystems/$nqn" ] || return 0
	check
	if [ "$(cat "$subsystem/namespaces/1/enable" 2>/dev/null)" != 1 ]; then
		mkdir -p "$subsystem/namespaces/1"
		# A client that reconnects accepts only the identity that it knew.
		echo "$serial" >"$subsystem/attr_serial"
		echo "$uuid" >"$subsystem/namespaces/1/device_uuid"
		printf %s "$disk" >"$subsystem/namespaces/1/device_path"
		echo 1 >"$subsystem/namespaces/1/enable"
	fi
	mkdir -p "$listener"
	for setting in trtype=rdma adrfam=ipv4 traddr="$address" trsvcid="$port"; do
		file=$listener/addr_${setting%=*}
		[ "$(cat "$file")" = "${setting#*=}" ] || echo "${setting#*=}" >"$file"
	done
	ln -s "$subsystem" "$listener/subsystems/$nqn"
}

stop() {
	[ -d "$subsystem" ] || return 0
	rm -f "$listener/subsystems/$nqn"
	[ ! -d "$subsystem/namespaces/1" ] || rmdir "$subsystem/namespaces/1"
	rm -f "$subsystem"/allowed_hosts/*
	for initiator in $initiators; do rmdir "$hosts/$initiator" 2>/dev/null || true; done # another disk may admit it too
	rmdir "$subsystem"
	[ ! -d "$listener" ] || [ -n "$(ls "$listener/subsystems")" ] || rmdir "$listener"
}
