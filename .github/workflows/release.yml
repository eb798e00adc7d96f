name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  archives:
    name: The archive for ${{ matrix.system }}
    strategy:
      matrix:
        # An archive needs a glibc as new as the one that built it, so Linux's come from the oldest image.
        system: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target wasm32-unknown-unknown
      - run: cargo xtask dist
      - uses: actions/upload-artifact@v4
        with:
          name: autocache-${{ matrix.system }}
          path: target/dist/*.tar.gz

  release:
    name: A draft release with the archives
    needs: archives
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --notes "See CHANGELOG.md." ./*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
