name: Wheel

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    steps:
      - name: Install what the actions below need
        run: apt-get update && apt-get install -y bzip2 ca-certificates git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Build the wheel, and try it in a new environment
        run: scripts/packaging wheel
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: build/wheels/*.whl
          if-no-files-found: error

  oldest-system:
    needs: build
    runs-on: ubuntu-latest
    container: almalinux:8 # It has glibc 2.28.
    timeout-minutes: 30
    steps:
      - run: dnf install -y gcc-toolset-12-gcc-c++ git-core python3.12-pip
      - uses: actions/checkout@v4
        with:
          sparse-checkout: examples
      - uses: actions/download-artifact@v4
        with:
          name: wheel
      - name: Install the wheel
        run: |
          python3.12 -m venv /opt/user
          /opt/user/bin/pip install ./gradrig-*.whl
          printf '%s\n' /opt/user/bin /opt/rh/gcc-toolset-12/root/usr/bin >>"$GITHUB_PATH"
      - name: Without PyTorch
        run: |
          gradrig diff
          gradrig check dgc --cases 200
          gradrig repro --all
          gradrig train topk --epochs 2
          gradrig sanitize examples/rows.cu | grep '^race in shared'
      - name: With PyTorch
        run: |
          pip install numpy 'torch==2.14.*'
          gradrig check examples/hooks.py:by_parameter --expect error-feedback --cases 8
          gradrig sanitize -- torchrun --nproc-per-node 2 examples/train.py
