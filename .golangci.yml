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
          files: ["!$test", "!**/internal/system/host/*", "!**/internal/app/lab/*"]
          deny:
            - {pkg: os/exec, desc: "go through internal/system/host, or a preview and undo will miss it"}
        # Imports run only down the table in docs/architecture.md: a layer may use what it lists, and nothing else of ours.
        layer-fronts:
          files: ["**/ui/*.go", "**/internal/app/cluster/*.go", "**/internal/app/lab/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: imports run only downwards}]
          allow: [rdma-setup/steps, rdma-setup/kernel, rdma-setup/userspace, rdma-setup/bench, rdma-setup/internal/fabric, rdma-setup/hw,
            rdma-setup/internal/system/workshop, rdma-setup/internal/system/change, rdma-setup/internal/system/check, rdma-setup/internal/system/pkgmgr,
            rdma-setup/internal/system/host, rdma-setup/assets, rdma-setup/internal/system/text, rdma-setup/internal/system/release,
            rdma-setup/internal/system/termquiet]
        layer-steps:
          files: ["**/steps/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: imports run only downwards}]
          allow: [rdma-setup/kernel, rdma-setup/userspace, rdma-setup/bench, rdma-setup/internal/fabric, rdma-setup/hw,
            rdma-setup/internal/system/workshop, rdma-setup/internal/system/change, rdma-setup/internal/system/check, rdma-setup/internal/system/pkgmgr,
            rdma-setup/internal/system/host, rdma-setup/assets, rdma-setup/internal/system/text, rdma-setup/internal/system/release]
        layer-subjects:
          files: ["**/kernel/*.go", "**/userspace/*.go", "**/bench/*.go", "**/internal/fabric/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: imports run only downwards}]
          allow: [rdma-setup/hw, rdma-setup/internal/system/workshop, rdma-setup/internal/system/change, rdma-setup/internal/system/check,
            rdma-setup/internal/system/pkgmgr, rdma-setup/internal/system/host, rdma-setup/assets, rdma-setup/internal/system/text, rdma-setup/internal/system/release]
        layer-hardware:
          files: ["**/hw/*.go", "**/internal/system/workshop/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: imports run only downwards}]
          allow: [rdma-setup/internal/system/change, rdma-setup/internal/system/check, rdma-setup/internal/system/pkgmgr, rdma-setup/internal/system/host,
            rdma-setup/assets, rdma-setup/internal/system/text, rdma-setup/internal/system/release]
        layer-changes:
          files: ["**/internal/system/change/*.go", "**/internal/system/check/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: imports run only downwards}]
          allow: [rdma-setup/internal/system/pkgmgr, rdma-setup/internal/system/host, rdma-setup/assets, rdma-setup/internal/system/text,
            rdma-setup/internal/system/release, rdma-setup/internal/system/check]
        layer-packages:
          files: ["**/internal/system/pkgmgr/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: imports run only downwards}]
          allow: [rdma-setup/internal/system/host, rdma-setup/assets, rdma-setup/internal/system/text, rdma-setup/internal/system/release]
        layer-host:
          files: ["**/internal/system/host/*.go", "**/assets/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: imports run only downwards}]
          allow: [rdma-setup/internal/system/text, rdma-setup/internal/system/release]
        layer-text:
          files: ["**/internal/system/text/*.go", "**/internal/system/release/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: imports run only downwards}]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [rdma-setup]
