name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # The check installs from a git URL, which a shallow clone cannot serve.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: bash .ci/run

  newest:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.x"
          check-latest: true
      - run: pip install uv
      - run: uv run fastfp demo
      - run: uv run --extra test pytest

  compare:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install asv virtualenv
      # asv looks up the branch in asv.conf.json, which a pull request's checkout lacks.
      - run: git branch --force main origin/main
      # Two of the paper's shapes keep this to minutes. Shared runners are noisy, hence the factor.
      - run: ci/compare.sh HEAD^ HEAD --factor 1.5 -b "'(heart|adult)'" -b ColdStart -b Allocations

  dashboard:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    concurrency: dashboard
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/cache@v5
        with:
          path: .asv/results
          key: asv-results-${{ github.sha }}
          restore-keys: asv-results-
      - run: pip install asv virtualenv
      - run: ci/dashboard.sh
        env:
          ASV_MACHINE: github-actions # Each runner has a new host name, which would split the history.
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: dashboard
          path: .asv/html
