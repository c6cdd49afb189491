# "make dist" sets ARCH and VERSION.
name: rdma-setup
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The rdma-setup authors
license: MIT
description: |
  wizard that takes a bare Linux node to working, measured RDMA
  It finds the adapter, gets the driver, installs the libraries, brings the
  port up and measures real traffic. It shows each change first, and can undo it.
suggests: [clustershell]
contents:
  - {src: "dist/rdma-setup-linux-${ARCH}", dst: /usr/bin/rdma-setup, expand: true, file_info: {mode: 0755}}
  - {src: dist/manual/rdma-setup.8.gz, dst: /usr/share/man/man8/rdma-setup.8.gz}
  - {src: dist/manual/rdma-setup.bash, dst: /usr/share/bash-completion/completions/rdma-setup}
  - {src: dist/manual/rdma-setup.fish, dst: /usr/share/fish/vendor_completions.d/rdma-setup.fish}
  - {src: dist/manual/rdma-setup.zsh, dst: /usr/share/zsh/vendor-completions/_rdma-setup, packager: deb}
  - {src: dist/manual/rdma-setup.zsh, dst: /usr/share/zsh/site-functions/_rdma-setup, packager: rpm}
  - {src: assets/ansible/rdma_setup, dst: /usr/share/ansible/roles/rdma_setup, type: tree}
  - {src: docs/*.md, dst: /usr/share/doc/rdma-setup/}
  - {src: LICENSE, dst: /usr/share/doc/rdma-setup/copyright}
