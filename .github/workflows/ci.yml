name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      OMP_WAIT_POLICY: PASSIVE
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Install torch without CUDA
        run: pip install --constraint constraints.txt torch --index-url https://download.pytorch.org/whl/cpu --no-deps
      - run: pip install --constraint constraints.txt --editable ".[dev]"
      - name: Lint and check types
        if: runner.os == 'Linux'
        run: ruff check . && ruff format --check . && pyright --pythonpath "$(which python)"
      - name: Let the Ray tests have their namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0 && sudo apt-get install -y strace
      - run: pytest -q -rs tests benchmarks --benchmark-disable -n 2 --dist worksteal

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install build cibuildwheel
      - run: cibuildwheel --output-dir dist
      - if: runner.os == 'Linux'
        run: python -m build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.os }}
          path: dist
