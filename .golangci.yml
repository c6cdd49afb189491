version: "2"

run:
  build-tags: [lab]

linters:
  default: standard
  enable: [depguard, errorlint, exhaustive, gocritic, misspell, nilnesserr, revive, unconvert, unparam]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    errcheck:
      exclude-functions:
        - (*os.File).Close
        - (io/fs.File).Close
    depguard:
      rules:
        only-ui-draws:
          files: ["!**/ui/*"]
          deny:
            - {pkg: github.com/charmbracelet/bubble, desc: only ui draws}
            - {pkg: github.com/charmbracelet/lipgloss, desc: only ui draws}
        only-host-starts-programs:
          files: ["!$test", "!**/internal/host/*", "!**/internal/lab/*"]
          deny:
            - {pkg: os/exec, desc: "go through internal/host, or a preview and undo will miss it"}
        # Imports run only down the table in docs/architecture.md: a layer may use what it lists, and nothing else of ours.
        layer-fronts:
          files: ["**/ui/*.go", "**/internal/cluster/*.go", "**/internal/lab/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: imports run only downwards}]
          allow: [rdma-setup/steps, rdma-setup/kernel, rdma-setup/userspace, rdma-setup/bench, rdma-setup/internal/fabric, rdma-setup/hw,
            rdma-setup/internal/workshop, rdma-setup/internal/change, rdma-setup/internal/check, rdma-setup/internal/pkgmgr,
            rdma-setup/internal/host, rdma-setup/assets, rdma-setup/internal/text, rdma-setup/internal/release,
            rdma-setup/internal/termquiet]
        layer-steps:
          files: ["**/steps/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: imports run only downwards}]
          allow: [rdma-setup/kernel, rdma-setup/userspace, rdma-setup/bench, rdma-setup/internal/fabric, rdma-setup/hw,
            rdma-setup/internal/workshop, rdma-setup/internal/change, rdma-setup/internal/check, rdma-setup/internal/pkgmgr,
            rdma-setup/internal/host, rdma-setup/assets, rdma-setup/internal/text, rdma-setup/internal/release]
        layer-subjects:
          files: ["**/kernel/*.go", "**/userspace/*.go", "**/bench/*.go", "**/internal/fabric/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: imports run only downwards}]
          allow: [rdma-setup/hw, rdma-setup/internal/workshop, rdma-setup/internal/change, rdma-setup/internal/check,
            rdma-setup/internal/pkgmgr, rdma-setup/internal/host, rdma-setup/assets, rdma-setup/internal/text, rdma-setup/internal/release]
        layer-hardware:
          files: ["**/hw/*.go", "**/internal/workshop/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: imports run only downwards}]
          allow: [rdma-setup/internal/change, rdma-setup/internal/check, rdma-setup/internal/pkgmgr, rdma-setup/internal/host,
            rdma-setup/assets, rdma-setup/internal/text, rdma-setup/internal/release]
        layer-changes:
          files: ["**/internal/change/*.go", "**/internal/check/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: imports run only downwards}]
          allow: [rdma-setup/internal/pkgmgr, rdma-setup/internal/host, rdma-setup/assets, rdma-setup/internal/text,
            rdma-setup/internal/release, rdma-setup/internal/check]
        layer-packages:
          files: ["**/internal/pkgmgr/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: imports run only downwards}]
          allow: [rdma-setup/internal/host, rdma-setup/assets, rdma-setup/internal/text, rdma-setup/internal/release]
        layer-host:
          files: ["**/internal/host/*.go", "**/assets/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: imports run only downwards}]
          allow: [rdma-setup/internal/text, rdma-setup/internal/release]
        layer-text:
          files: ["**/internal/text/*.go", "**/internal/release/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: imports run only downwards}]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [rdma-setup]
