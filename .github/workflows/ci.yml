name: Test and package

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  pins:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - uses: actions/setup-python@v6
        with: { python-version: "3.13" }
      - run: pip install --constraint packaging/constraints.txt packaging uv
      - run: python packaging/pins.py

  test-linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - uses: actions/setup-python@v6
        with: { python-version: "${{ matrix.python }}" }
      - uses: actions/cache@v5
        with: { path: ~/.cache/desktop-agent-tests, key: models-linux }
      - name: Allow user namespaces, so that bubblewrap is tested too
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install what ./run would ask about
        # Ubuntu's chromium is a snap, and the runner has Chrome.
        run: |
          sudo apt-get update
          sed -n '/^for_app=/,/^for_wine=/p' run | grep -oP ':\K\S+' | grep -vx chromium |
            xargs sudo apt-get install -y --no-install-recommends
          sudo ln -sf /usr/bin/google-chrome /usr/local/bin/chromium
      - run: ./run test
      - run: .venv/bin/python -m pip install --constraint packaging/constraints.txt --editable ".[lint]"
      - run: .venv/bin/ruff check . && .venv/bin/ruff format --check . && .venv/bin/lint-imports && .venv/bin/mypy

  test-macos:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel]
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - run: brew install espeak-ng tesseract
      - name: Set up as on a new Mac, with Apple's bash 3.2 and no Python
        run: PATH=/usr/bin:/bin:/usr/sbin:/sbin /bin/bash run --version
      - run: /bin/bash run test

  test-windows:
    runs-on: windows-2025
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - uses: actions/setup-python@v6
        with: { python-version: "3.13" }
      - run: run.cmd test
        shell: cmd

  package-linux:
    runs-on: ubuntu-24.04
    container: debian:12 # the oldest system that the package is for
    timeout-minutes: 45
    steps:
      - run: apt-get update && apt-get install -y git python3-venv libpython3.11 binutils dpkg-dev lintian
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - run: git config --global --add safe.directory '*'
      - run: ./run --version
      - run: .venv/bin/python packaging/deb/build.py
      - run: lintian --fail-on error,warning dist/*.deb
      - uses: actions/upload-artifact@v6
        with: { name: linux, path: dist/*.deb, if-no-files-found: error }

  use-on-ubuntu:
    # User namespaces stay restricted here, so the package's AppArmor profile has to work.
    needs: package-linux
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - uses: actions/download-artifact@v7
        with: { name: linux, path: dist }
      - run: sudo apt-get update && sudo apt-get install -y ./dist/*.deb xvfb xdotool openbox tesseract-ocr
      - run: /usr/lib/desktop-agent/app/libexec/bwrap --unshare-all --ro-bind / / true
      - run: ./run test --collect-only --quiet tests/test_packaging.py
      - run: .venv/bin/python packaging/check.py /usr/bin/desktop-agent --screenshots dist/screenshots
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with: { name: screenshots, path: dist/screenshots }

  package-macos:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel]
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - uses: actions/setup-python@v6
        with: { python-version: "3.13" }
      - run: pip install --only-binary ":all:" --constraint packaging/constraints.txt ".[package,telegram]"
      - run: pyinstaller packaging/desktop-agent.spec
      - run: '"dist/Desktop Agent.app/Contents/MacOS/desktop-agent" doctor'
      - name: Make a disk image, since an artifact keeps no links or modes
        run: hdiutil create -volname "Desktop Agent" -srcfolder "dist/Desktop Agent.app" "dist/desktop-agent-$(uname -m).dmg"
      - uses: actions/upload-artifact@v6
        with: { name: "${{ matrix.runner }}", path: dist/*.dmg, if-no-files-found: error }

  package-windows:
    runs-on: windows-2025
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with: { persist-credentials: false }
      - uses: actions/setup-python@v6
        with: { python-version: "3.13" }
      - run: choco install --yes --no-progress nsis
      - run: python packaging/windows/build.py
      - uses: actions/upload-artifact@v6
        with: { name: windows, path: dist/*-setup.exe, if-no-files-found: error }
