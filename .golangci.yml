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
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [rdma-setup]
