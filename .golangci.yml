version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, lll, misspell, nilerr, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    lll:
      line-length: 120
      tab-width: 1
  exclusions:
    presets: [std-error-handling]
    rules:
      # A struct tag cannot be split.
      - linters: [lll]
        source: '^\s*\w+ +[^ `]+ +`\w+:".*"`$'
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
