name: Quick tests

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1" # a library's new release can break us without a commit

permissions:
  contents: read

jobs:
  quick:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        versions: [tested, newest]
    runs-on: ${{ matrix.os }}
    continue-on-error: ${{ matrix.versions == 'newest' && github.event_name != 'schedule' }}
    env:
      HEADSCOPE_NEWEST: ${{ matrix.versions == 'newest' && '1' || '' }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the libraries that Qt needs
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq --no-install-recommends libegl1 libgl1 libdbus-1-3 \
            libfontconfig1 libglib2.0-0 libxkbcommon0 fonts-dejavu-core
      - run: python run.py test
