controllers() {
	for controller in $(grep -ls "^traddr=$server,trsvcid=$port" /sys/class/nvme/*/address | sed 's|/address||'); do
		! grep -qx rdma "$controller/transport" || echo "$controller"
	done
}

disks() {
	for controller in $(controllers); do
		ls "$controller" | sed -n 's/^\(nvme[0-9]*\)\(c[0-9]*\)\{0,1\}\(n[0-9]*\)$/\1\3/p'
	done
}

start() {
	modprobe -a $modules
	offered=$(nvme discover --transport rdma --traddr "$server" --trsvcid "$port" | sed -n 's/^subnqn: *//p' | grep -v discovery) ||
		fail "$server offers no NVMe disk to this node. Its answer storage.serve must name $(cat /etc/nvme/hostnqn) after the disk"
	for nqn in $offered; do
		for controller in $(controllers); do ! grep -qxF "$nqn" "$controller/subsysnqn" || continue 2; done
		# It waits for a server that has gone for as long as that takes.
		nvme connect --transport rdma --traddr "$server" --trsvcid "$port" --nqn "$nqn" --ctrl-loss-tmo=-1
	done
}

stop() {
	refuse_if_busy
	for controller in $(controllers); do nvme disconnect --device "${controller##*/}"; done
}
