name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      long:
        description: Also run scripts/test-long
        type: boolean

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 360
    steps:
      - name: Install what the actions below need
        run: apt-get update && apt-get install -y bzip2 ca-certificates git
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      # With it, PyTorch's CPU build is installed in place of one that is gigabytes larger.
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/gradrig
          key: builds-${{ github.sha }}
          restore-keys: builds-
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
        env:
          GRADRIG_LINT_BASE: ${{ github.event.pull_request.base.sha || github.event.before }}
      - if: inputs.long
        run: scripts/test-long
