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

  # The tests skip themselves where there is no sandbox, so this job first requires one.
  sandbox:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      - run: uv run toolrun call --yes -t tools.d run_command command=true
      - run: uv run pytest -rs tests/handlers/sandbox
      - run: uv run benchmarks/confined_call.py
        if: runner.os == 'Linux'
