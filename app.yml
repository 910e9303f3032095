# The GitHub App that `terrace setup` registers. It adds the addresses of your server, and on request
# "issues: write" for drift reports and "contents: write" for auto_merge.
name: Terrace
url: https://github.com/terrace/terrace
description: Plans what a pull request affects, and applies what was approved, environment by environment.
public: false

default_permissions:
  checks: write # terrace/plan and terrace/apply
  contents: read # fetch the code
  deployments: write # record each apply
  issues: read # GitHub sends comments on pull requests only with this
  members: read # teams in CODEOWNERS and approvers
  merge_queues: read # report on merge groups
  metadata: read # who has write access
  pull_requests: write # the comment and replies
  statuses: write # without it, a ruleset cannot pin a required check to this App

default_events:
  - check_run
  - check_suite
  - issue_comment
  - merge_group
  - pull_request
  - pull_request_review
  - push
  - status
