# Not "mountpoint", which would wait for as long as the server is away.
is_mounted() { grep -q "^$server:[^ ]* $mountpoint " /proc/mounts; }

start() {
	modprobe -a $modules
	is_mounted || timeout 60 mount -t nfs -o "rdma,port=$port,retry=0,nosuid,nodev" "$server:$folder" "$mountpoint" ||
		fail "cannot mount $folder from $server over RDMA"
}

stop() {
	! is_mounted || timeout 30 umount --no-canonicalize --internal-only "$mountpoint" 2>/dev/null || ! is_mounted ||
		fail "$mountpoint is busy; \"fuser -vm $mountpoint\" names who uses it"
}
