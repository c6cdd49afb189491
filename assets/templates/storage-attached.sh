# This is for a stop by systemd. Undo makes a closer check first.
refuse_if_busy() {
	for disk in $(disks); do
		use=$(lsblk -nro TYPE,MOUNTPOINT "/dev/$disk" | sed -n 's/^\(disk\|part\) $//; s/^[a-z0-9]* \(..*\)/mounted on \1/; s/ $/ is built on it/; /./p' | head -n 1)
		[ -z "$use" ] || fail "/dev/$disk is in use ($use); free it first"
		! ls -l /proc/[0-9]*/fd 2>/dev/null | grep -q " /dev/$disk\(p\?[0-9]\+\)\?$" || fail "/dev/$disk is open in a program; free it first"
	done
}
