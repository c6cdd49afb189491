hosts() { grep -ls "^0x$guid" /sys/class/scsi_host/*/ioc_guid | sed 's|/ioc_guid||; s|.*/host||'; }

disks() {
	for host in $(hosts); do
		ls -d /sys/class/scsi_host/host"$host"/device/target*/*/block/* 2>/dev/null | sed 's|.*/||'
	done
}

start() {
	modprobe -a $modules
	[ -z "$(hosts)" ] || return 0
	# An adapter's device is found by its place, since udev may have renamed it.
	[ -z "$card" ] || device=$(ls "/sys/bus/pci/devices/$card/infiniband" | head -n 1)
	target=id_ext=$guid,ioc_guid=$guid,dest=$server:$port
	# On InfiniBand, srp_daemon finds any vendor's target, and the route to it.
	[ "$link" != InfiniBand ] || target=$(srp_daemon -o -c -i "$device" -p "$device_port" | grep -m 1 "ioc_guid=$guid") ||
		fail "srp_daemon does not find the target $guid"
	env echo "$target,initiator_ext=fe80000000000000" >"/sys/class/infiniband_srp/srp-$device-$device_port/add_target" ||
		fail "$server refused SRP. It must name this node in storage.srp_clients, and have the GUID $guid"
}

stop() {
	refuse_if_busy
	for host in $(hosts); do echo 1 >"/sys/class/srp_remote_ports/port-$host:1/delete"; done
	for _ in 1 2 3 4 5 6 7 8 9 10; do [ -z "$(hosts)" ] || sleep 1; done
}
