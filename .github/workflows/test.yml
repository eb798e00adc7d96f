name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # The oldest release that Cargo.toml allows. Lints and snapshots follow it.
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  linux:
    name: Every check and test, on Linux
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default
      # `cargo xtask setup` takes SeaweedFS and cargo-deny from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
      - name: Let the tests mount file systems in a namespace of their own
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo xtask test

  emulated:
    name: Type checks for other systems, Windows under Wine, and AArch64 under QEMU
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - run: cargo xtask systems

  # The end-to-end suite needs Linux. Elsewhere the rules, the library and the archive are tested.
  systems:
    name: Portable tests and the archive, on ${{ matrix.system }}
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target wasm32-unknown-unknown
      - name: Test the core's rules, and the library by its unit tests and examples
        run: cargo test --locked
      - name: Test the programs
        run: |
          cargo build --locked --package autocache-cli --package autocache-remote --package autocache-wasi
          cargo test --locked --package autocache-portable-tests
      - name: Build the archive, and have run, cc and plugin miss and then hit
        run: cargo xtask dist
      - uses: actions/upload-artifact@v4
        with:
          name: autocache-${{ matrix.system }}
          path: target/dist/*.tar.gz
