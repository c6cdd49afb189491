version: "2"

run:
  build-tags: [lab]

linters:
  default: standard
  enable: [depguard, errorlint, exhaustive, gocritic, lll, misspell, nilnesserr, revive, unconvert, unparam]
  settings:
    lll:
      line-length: 140
    gocritic:
      enabled-checks: [ruleguard]
      settings:
        ruleguard: {rules: "${config-path}/internal/lintrules/rules.go", failOn: all}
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
          files: ["!$test", "!${config-path}/internal/host/*", "!${config-path}/internal/lab/*"]
          deny:
            - {pkg: os/exec, desc: "go through internal/host, or a preview and undo will miss it"}

        # Imports run ui → steps → kernel, userspace, bench → hw → internal → assets. The rules go by pattern,
        # so a new step or package needs no edit here. Each lists what its files may import of ours.
        fronts:
          files: ["${config-path}/ui/*.go", "!$test"]
          list-mode: lax
          deny: &downwards [{pkg: rdma-setup/, desc: imports run only downwards}]
          allow: [rdma-setup/steps/step$, rdma-setup/internal/]
        list-of-steps:
          files: ["${config-path}/steps/*.go", "${config-path}/steps/steptest/**", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/ui, desc: imports run only downwards}]
        engine:
          files: ["${config-path}/steps/engine/**", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: "the engine is given its steps, and knows none of them"}]
          allow: [rdma-setup/steps/engine/, rdma-setup/steps/step$, rdma-setup/bench, rdma-setup/hw$, rdma-setup/hw/fabric$,
            rdma-setup/internal/, rdma-setup/assets]
        steps:
          files: ["${config-path}/steps/*/**", "!${config-path}/steps/{engine,steptest}/**", "!$test"]
          list-mode: lax
          deny: [{pkg: rdma-setup/, desc: a step imports neither another step nor the engine}]
          allow: [rdma-setup/steps/step$, rdma-setup/steps/internal/, rdma-setup/kernel, rdma-setup/userspace, rdma-setup/bench,
            rdma-setup/hw, rdma-setup/internal/, rdma-setup/assets]
        subjects:
          files: ["${config-path}/{kernel,userspace,bench,hw/fabric}/**", "!$test"]
          list-mode: lax
          deny: *downwards
          allow: [rdma-setup/hw, rdma-setup/internal/, rdma-setup/assets]
        ground:
          files: ["${config-path}/hw/*.go", "${config-path}/{internal,assets}/**", "!$test"]
          list-mode: lax
          deny: *downwards
          allow: [rdma-setup/internal/, rdma-setup/assets]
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
