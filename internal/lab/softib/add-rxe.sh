#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Completes this folder with rxe's files, from Debian's source of Linux 6.1. It needs apt's lists, and installs nothing.
set -eu
cd "$(dirname "$0")"
apt-get -o APT::Sandbox::User=root download linux-source-6.1
dpkg-deb --fsys-tarfile linux-source-6.1_*.deb | tar -xO ./usr/src/linux-source-6.1.tar.xz |
	tar -xJ --wildcards --strip-components 5 '*/drivers/infiniband/sw/rxe/*.[ch]'
rm linux-source-6.1_*.deb
