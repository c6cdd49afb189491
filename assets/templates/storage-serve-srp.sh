group=$config/srpt/0x$target/tpgt_1

start() {
	modprobe -a $modules
	check
	add_store
	[ -d "$group" ] || targetcli /srpt create "ib.$target"
	for initiator in $initiators; do
		[ -d "$group/acls/0x$initiator" ] || targetcli "/srpt/ib.$target/acls" create "ib.$initiator"
	done
	[ -d "$group/lun/lun_$lun" ] || targetcli "/srpt/ib.$target/luns" create "/backstores/$store/$name" "$lun"
	# Without this, SRP listens only by InfiniBand's own addresses.
	grep -qx "$port" $config/srpt/discovery_auth/rdma_cm_port || echo "$port" >$config/srpt/discovery_auth/rdma_cm_port
}

stop() {
	remove_store
	[ -d "$group" ] && [ -z "$(ls "$group/lun")" ] || return 0
	echo 0 >$config/srpt/discovery_auth/rdma_cm_port
	targetcli /srpt delete "ib.$target"
}
