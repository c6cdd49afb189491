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

start() {
	modprobe -a $modules
	mkdir -p "$subsystem"
	admit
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
