version: "2"

run:
  build-tags: [lab]

linters:
  default: standard
  enable: [depguard, errorlint, exhaustive, gocritic, lll, misspell, nilnesserr, revive, unconvert, unparam]
  settings:
    lll:
      line-length: 140
    misspell:
      ignore-rules: [exportfs]
    exhaustive:
      default-signifies-exhaustive: true
    errcheck:
      exclude-functions:
        - (*os.File).Close
        - (io/fs.File).Close
    depguard:
      rules:
        only-ui-draws:
          files: ["!${config-path}/ui/*.go"]
          deny:
            - {pkg: github.com/charmbracelet/bubble, desc: only ui draws}
            - {pkg: github.com/charmbracelet/lipgloss, desc: only ui draws}
        only-host-starts-programs:
          files: ["!$test", "!${config-path}/internal/system/host/*", "!${config-path}/internal/app/lab/*"]
          deny:
            - {pkg: os/exec, desc: "go through internal/system/host, or a preview and undo will miss it"}

        # One rule for each layer of docs/architecture.md, by pattern: a new step or package needs no edit here.
        # A layer may import what it lists, and nothing else of ours. internal/app and ui/program are the top.
        layer-ui:
          files: ["${config-path}/ui/*.go", "!$test"]
          list-mode: lax
          deny: &downwards [{pkg: rdma-setup/, desc: imports run only downwards}]
          allow: [rdma-setup/steps/step, rdma-setup/internal/system/]
        layer-list-of-steps:
          files: ["${config-path}/steps/*.go", "!$test"]
          list-mode: lax
          deny: *downwards
          allow: [rdma-setup/steps/, rdma-setup/internal/engine/, rdma-setup/bench, rdma-setup/hw, rdma-setup/internal/system/, rdma-setup/assets]
        layer-engine:
          files: ["${config-path}/internal/engine/**", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: "the engine is given its steps, and knows none of them"}]
          allow: [rdma-setup/internal/engine/, rdma-setup/steps/step, rdma-setup/bench, rdma-setup/hw, rdma-setup/internal/system/, rdma-setup/assets]
        layer-steps:
          files: ["${config-path}/steps/*/**", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: a step imports neither another step nor the engine}]
          allow: [rdma-setup/steps/step, rdma-setup/steps/internal/, rdma-setup/kernel, rdma-setup/userspace, rdma-setup/bench,
            rdma-setup/internal/fabric, rdma-setup/hw, rdma-setup/internal/system/, rdma-setup/assets]
        layer-subjects:
          files: ["${config-path}/{kernel,userspace,bench,internal/fabric}/**", "!$test"]
          list-mode: lax
          deny: *downwards
          allow: [rdma-setup/internal/fabric/, rdma-setup/hw, rdma-setup/internal/system/, rdma-setup/assets]
        layer-ground:
          files: ["${config-path}/{hw,internal/system,assets}/**", "!$test"]
          list-mode: lax
          deny: *downwards
          allow: [rdma-setup/internal/system/, rdma-setup/assets]
  exclusions:
    presets: [std-error-handling]
    rules:
      # A test's constructed machine or shell script may stay on one line.
      - {path: _test\.go, linters: [lll]}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [rdma-setup]
