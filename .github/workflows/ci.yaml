name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        flags: ["", --more]
    # The tests take programs from Debian, and the real kubelet needs namespaces of its own.
    container:
      image: python:3.11-bookworm
      options: --privileged --volume /tmp
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The upgrade tests run the last release.
          persist-credentials: false
      - run: git config --global --add safe.directory '*'
      - run: .ci/run ${{ matrix.flags }}
