version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocognit
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    gocognit:
      min-complexity: 30
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^guard\.Guard\.(Decide|ApproveAll|Resolve)$
          msg: only the inbox decides a card
    nolintlint:
      require-explanation: true
      allow-unused: true
    # Imports point down: cmd, demo, admin, daemon, inbox, jobs, checkup and backup, agent, browser and connectors,
    # guard, its cards and cluster, its policy, then allowlist, credentials and audit, then internal.
    depguard:
      rules:
        admin:
          files: ["${base-path}/admin/**", "!$test"]
          deny: [{pkg: belay/demo}]
        daemon:
          files: ["${base-path}/daemon/**", "!$test"]
          deny: [{pkg: belay/demo}, {pkg: belay/admin}]
        inbox:
          files: ["${base-path}/inbox/**", "!$test"]
          deny: [{pkg: belay/demo}, {pkg: belay/admin}, {pkg: belay/daemon}]
        jobs:
          files: ["${base-path}/jobs/**", "!$test"]
          deny: [{pkg: belay/demo}, {pkg: belay/admin}, {pkg: belay/daemon}, {pkg: belay/inbox}]
        checkup:
          files: ["${base-path}/checkup/**", "!$test"]
          deny: [{pkg: belay/demo}, {pkg: belay/admin}, {pkg: belay/daemon}, {pkg: belay/inbox}]
        backup:
          files: ["${base-path}/backup/**", "!$test"]
          deny: [{pkg: belay/demo}, {pkg: belay/admin}, {pkg: belay/daemon}, {pkg: belay/inbox}]
        agent:
          files: ["${base-path}/agent/**", "!$test"]
          deny: [{pkg: belay/demo}, {pkg: belay/admin}, {pkg: belay/daemon}, {pkg: belay/inbox}, {pkg: belay/jobs}, {pkg: belay/checkup}, {pkg: belay/backup}]
        browser:
          files: ["${base-path}/browser/**", "!$test"]
          deny: [{pkg: belay/demo}, {pkg: belay/admin}, {pkg: belay/daemon}, {pkg: belay/inbox}, {pkg: belay/jobs}, {pkg: belay/checkup}, {pkg: belay/backup}, {pkg: belay/agent}, {pkg: belay/connectors}]
        connectors:
          files: ["${base-path}/connectors/**", "!$test"]
          deny: [{pkg: belay/demo}, {pkg: belay/admin}, {pkg: belay/daemon}, {pkg: belay/inbox}, {pkg: belay/jobs}, {pkg: belay/checkup}, {pkg: belay/backup}, {pkg: belay/agent}, {pkg: belay/browser}]
        gateway:
          files: ["${base-path}/gateway/**", "${base-path}/documents/**", "!$test"]
          deny: [{pkg: belay/demo}, {pkg: belay/admin}, {pkg: belay/daemon}, {pkg: belay/inbox}, {pkg: belay/jobs}, {pkg: belay/checkup}, {pkg: belay/backup}, {pkg: belay/agent}, {pkg: belay/browser}, {pkg: belay/connectors}]
        guard:
          files: ["${base-path}/guard/**", "!$test"]
          deny: [{pkg: belay/demo}, {pkg: belay/admin}, {pkg: belay/daemon}, {pkg: belay/inbox}, {pkg: belay/jobs}, {pkg: belay/checkup}, {pkg: belay/backup}, {pkg: belay/agent}, {pkg: belay/browser}, {pkg: belay/connectors}]
        cards:
          files: ["${base-path}/guard/cards/**", "${base-path}/guard/cluster/**", "!$test"]
          deny: [{pkg: belay/guard$}]
        policy:
          files: ["${base-path}/guard/policy/**", "!$test"]
          deny: [{pkg: belay/guard}, {pkg: belay/audit}, {pkg: belay/internal/store}, {pkg: database/sql}]
        allowlist:
          files: ["${base-path}/allowlist/**", "!$test"]
          deny: [{pkg: belay/demo}, {pkg: belay/admin}, {pkg: belay/daemon}, {pkg: belay/inbox}, {pkg: belay/jobs}, {pkg: belay/checkup}, {pkg: belay/backup}, {pkg: belay/agent}, {pkg: belay/browser}, {pkg: belay/connectors}, {pkg: belay/guard}]
        credentials:
          files: ["${base-path}/credentials/**", "!$test"]
          deny: [{pkg: belay/demo}, {pkg: belay/admin}, {pkg: belay/daemon}, {pkg: belay/inbox}, {pkg: belay/jobs}, {pkg: belay/checkup}, {pkg: belay/backup}, {pkg: belay/agent}, {pkg: belay/browser}, {pkg: belay/connectors}, {pkg: belay/guard}]
        audit:
          files: ["${base-path}/audit/**", "!$test"]
          deny: [{pkg: belay/demo}, {pkg: belay/admin}, {pkg: belay/daemon}, {pkg: belay/inbox}, {pkg: belay/jobs}, {pkg: belay/checkup}, {pkg: belay/backup}, {pkg: belay/agent}, {pkg: belay/browser}, {pkg: belay/connectors}, {pkg: belay/guard}]
        internal:
          files: ["${base-path}/internal/**", "!$test"]
          deny: [{pkg: belay/demo}, {pkg: belay/admin}, {pkg: belay/daemon}, {pkg: belay/inbox}, {pkg: belay/jobs}, {pkg: belay/checkup}, {pkg: belay/backup}, {pkg: belay/agent}, {pkg: belay/browser}, {pkg: belay/connectors}, {pkg: belay/guard}, {pkg: belay/allowlist}, {pkg: belay/credentials}, {pkg: belay/audit}]
  exclusions:
    presets: [std-error-handling]
    paths: [e2e/node_modules]
    rules:
      - path: (^inbox/|^guard/|_test\.go$|test/)
        linters: [forbidigo]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [belay]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
