name: Packages

on:
  release:
    types: [published]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  compile:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu, glibc: ".2.17" }
          - { runner: ubuntu-24.04, target: aarch64-unknown-linux-gnu, glibc: ".2.17" }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15, target: x86_64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      # With the C runtime inside, the program needs no Visual C++ Redistributable.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target ${{ matrix.target }}
      - if: matrix.glibc
        run: pip install cargo-zigbuild==0.24.1 ziglang==0.17.1
      - run: python packages/build --target ${{ matrix.target }}${{ matrix.glibc }} --only archive
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.target }}
          path: dist

  # The jar holds every platform's binary, so one job packs them all.
  pack:
    needs: compile
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          pattern: archive-*
          path: archives
          merge-multiple: true
      - name: Unpack the binaries
        working-directory: archives
        run: |
          for archive in *.tar.gz; do tar -xf "$archive"; done
          unzip ./*.zip
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: packages/build archives/*/psigw archives/*/psigw.exe
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist

  test:
    needs: pack
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: 11
      - uses: actions/download-artifact@v5
        with:
          name: packages
          path: dist
      - run: python packages/check

  attach:
    needs: test
    if: github.event_name == 'release'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: packages
      - name: Attach the packages to the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          TAG: ${{ github.event.release.tag_name }}
        run: |
          sha256sum psigw-* > SHA256SUMS
          gh release upload "$TAG" --clobber psigw-* SHA256SUMS
