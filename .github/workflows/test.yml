name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  # The tests take their servers from Debian's packages, and a few from conda-forge.
  everything:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container:
      image: rust:1.95-bookworm
      options: --init
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - run: |
          git config --global --add safe.directory '*'
          scripts/install-packages python3-dev python3-venv
          rustup toolchain install --profile default
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run

  bindings:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.10", node: 20 }
          - { python: "3.12", node: 22 }
          - { python: "3.14", node: 24 }
    runs-on: ubuntu-24.04
    container:
      image: rust:1.95-bookworm
      options: --init
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ matrix.node }}
      - run: |
          git config --global --add safe.directory '*'
          rustup toolchain install --profile minimal
      - run: make test-python test-node

  # The other tests read Linux's /proc. The release workflow runs the packages on macOS.
  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install --profile default
      - run: cargo clippy --locked --workspace --features full -- -D warnings
      - run: cargo test --locked --lib -p tslock -p tslock-runtime -p tslock-store -p tslock-engine

  # The servers are Linux programs, so the tests that need one run under Wine.
  wine:
    runs-on: ubuntu-24.04
    container:
      image: rust:1.95-bookworm
      options: --init
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - run: |
          git config --global --add safe.directory '*'
          scripts/install-packages python3-dev python3-venv
          rustup toolchain install --profile minimal
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: make test-windows

  windows:
    runs-on: windows-2025
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: rustup toolchain install --profile minimal
      - run: |
          cargo test --locked --workspace --features full --lib --test testing
          cargo test --locked --workspace --features full --test conformance -- memory:: file::
      - run: |
          cargo install --locked --debug --features full --path .
          pip install pytest
          pytest tests/windows/test_command.py
      - run: |
          pip install . -r tests/windows/requirements.txt
          pytest python/tests/test_testing.py
      - run: |
          npm ci --ignore-scripts
          node node/build.js
          node --test node/test/testing.test.mjs
