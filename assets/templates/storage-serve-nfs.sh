start() {
	modprobe -a $modules
	# One by one, and as far as the file still has them: "exportfs -r" would drop the exports that are in no file.
	for client in $clients; do ! grep -qsF " $client(" "$exports" || exportfs "$client:$folder"; done
	# Added to the running server, which a change to nfs.conf would have to restart.
	grep -q "^rdma $port" /proc/fs/nfsd/portlist || echo "rdma $port" >/proc/fs/nfsd/portlist
}

stop() {
	for client in $clients; do exportfs -u "$client:$folder" || true; done
}
