group=$config/iscsi/$iqn/tpgt_1

admit() {
	any=1
	for initiator in $initiators; do
		any=0
		[ -d "$group/acls/$initiator" ] || targetcli "/iscsi/$iqn/tpg1/acls" create "$initiator"
	done
	targetcli "/iscsi/$iqn/tpg1" set attribute authentication=0 demo_mode_write_protect=0 \
		generate_node_acls=$any cache_dynamic_acls=$any demo_mode_discovery=$any
}

# A target that has been open goes on admitting those who have visited it, so it is made anew where nobody is attached.
# See core_tpg_check_initiator_node_acl in Linux 6.1.
forget_visitors() {
	visited=/run/$name.visited
	! grep -qsx 1 "$group/attrib/generate_node_acls" || touch "$visited"
	[ -n "$initiators" ] && [ -e "$visited" ] || return 0
	! grep -qsa . "$group/dynamic_sessions" && ! grep -qs ^InitiatorName "$group"/acls/*/info || return 0
	[ ! -d "$group" ] || targetcli /iscsi delete "$iqn"
	rm "$visited"
}

start() {
	modprobe -a $modules
	forget_visitors
	[ "$(cat "$group/np/$address:$port/iser" 2>/dev/null)" != 1 ] || { admit; return; }
	# A target that has moved to another address is made anew. Its clients cannot reach the old one.
	for portal in $(ls "$group/np" 2>/dev/null); do
		[ "$(cat "$group/np/$portal/iser")" != 1 ] || ip -o address | grep -qF " ${portal%:*}/" || { stop; break; }
	done
	check
	add_store
	[ -d "$group" ] || targetcli /iscsi create "$iqn"
	# targetcli adds a portal on every address by itself.
	[ ! -d "$group/np/0.0.0.0:$port" ] || targetcli "/iscsi/$iqn/tpg1/portals" delete 0.0.0.0 "$port"
	[ ! -d "$group/np/[::0]:$port" ] || targetcli "/iscsi/$iqn/tpg1/portals" delete ::0 "$port"
	[ -d "$group/lun/lun_0" ] || targetcli "/iscsi/$iqn/tpg1/luns" create "/backstores/$store/$name"
	admit
	[ -d "$group/np/$address:$port" ] || targetcli "/iscsi/$iqn/tpg1/portals" create "$address" "$port"
	targetcli "/iscsi/$iqn/tpg1/portals/$address:$port" enable_iser true
}

stop() {
	[ ! -d "$group" ] || targetcli /iscsi delete "$iqn"
	remove_store
	rm -f "/run/$name.visited"
}
