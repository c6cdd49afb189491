
# Added to debian.sh, this gives the machines a simulated InfiniBand card. Its module takes the place of the real
# card's, and the tools that built it are removed again, so the machines are as bare as any other.
# shellcheck disable=SC2016
with_apt='release=$(ls /lib/modules)
	apt-get install -y --no-install-recommends gcc make xz-utils "linux-headers-$release"
	sh /usr/src/softib/add-rxe.sh
	make -j "$(nproc)" -C "/lib/modules/$release/build" M=/usr/src/softib modules
	strip --strip-debug -o "/lib/modules/$release/kernel/drivers/infiniband/hw/qib/ib_qib.ko" /usr/src/softib/ib_qib.ko
	depmod "$release"
	rm -r /usr/src/softib
	apt-get purge -y --autoremove gcc make xz-utils "linux-headers-$release"'
