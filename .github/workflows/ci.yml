name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        python: ["3.11", "3.15"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v2
        if: runner.os == 'Linux'
      - uses: actions/cache@v5
        if: runner.os == 'Linux'
        with:
          path: ~/.cache/toolrun-real-server
          key: real-server-${{ hashFiles('scripts/real-server/prepare') }}
      - run: .ci/run
