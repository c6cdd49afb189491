# What the profiles beside this file share.

# The last kernel but one leaves room for an upgrade. Its compiler and headers go in here, since a guest would take minutes.
# shellcheck disable=SC2016
older_kernel='release=$(apt-cache pkgnames "linux-headers-$series" | grep "[0-9]-amd64$" | sort -V | tail -n 2 | head -n 1 | cut -d- -f3-)
	apt-get install -y --no-install-recommends gcc make "linux-image-$release" "linux-headers-$release"'

# What a cloud's metadata would say of both interfaces.
network_config='version: 2
ethernets:
  ens4:
    match: {macaddress: "52:54:00:00:01:01"}
    set-name: ens4
    addresses: [198.51.100.15/24]
    routes: [{to: 0.0.0.0/0, via: 198.51.100.2}]
  ens5:
    match: {macaddress: "52:54:00:00:02:01"}
    set-name: ens5
    mtu: 1500
    addresses: [192.0.2.1/24]'

# The board that UEFI needs would give the interfaces other names than the other guests have.
name_interfaces() {
	printf '[Match]\nMACAddress=52:54:00:00:01:01\n[Link]\nName=ens4\n' >"$tree/etc/systemd/network/10-ens4.link"
	printf '[Match]\nMACAddress=52:54:00:00:02:01\n[Link]\nName=ens5\n' >"$tree/etc/systemd/network/10-ens5.link"
}

# write_interfaces has ifupdown configure both interfaces.
write_interfaces() {
	cat >"$tree/etc/network/interfaces" <<END
source /etc/network/interfaces.d/*

auto lo
iface lo inet loopback

auto ens4
iface ens4 inet static
	address 198.51.100.15/24
	gateway 198.51.100.2

auto ens5
iface ens5 inet static
	address 192.0.2.1/24
END
}
