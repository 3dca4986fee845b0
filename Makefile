# Each target first sets up .venv, if it has to.
PYTHON ?= python3
SEED ?= 0
TESTS ?= tests
BIN := .venv/bin
LOWEST_INSTALL := .venv-lowest/bin/uv pip install --quiet --python .venv-lowest
RUN := runs/duel-$(shell date +%Y%m%d-%H%M%S)

.PHONY: run test test-gpu test-lowest lint compiled bench compare

run: .venv/installed  ## train the duel for two minutes, measure the policy, and film a fight
	$(BIN)/furball train air --stage 4 --minutes 2 --seed $(SEED) --out $(RUN)
	$(BIN)/furball eval air --policy $(RUN) --opponent veteran --games 1000
	$(BIN)/furball eval air --policy $(RUN) --opponent ace --games 1000
	$(BIN)/furball watch $(RUN) --out $(RUN)/fight.gif

test: lint compiled
	@# Two tests run at once, so idle threads must sleep rather than spin.
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -q tests benchmarks --benchmark-disable -n 2 --dist worksteal

test-gpu: .venv/installed-dev  ## the tests that skip without a GPU; it needs a CUDA build of torch
	$(BIN)/furball compile --device cuda
	$(BIN)/pytest -q tests -k "cuda or gpu"

test-lowest:  ## the tests, on the lowest version of each dependency; torch is a 3 GB download
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/pip install --quiet uv
	$(LOWEST_INSTALL) --resolution lowest-direct --editable '.[airsim,ray,serve,video]'
	@# The test tools have no lower bounds, and must not upgrade anything.
	.venv-lowest/bin/pip freeze --exclude-editable > .venv-lowest/lowest.txt
	$(LOWEST_INSTALL) --constraint .venv-lowest/lowest.txt --editable '.[dev]'
	NUMBA_CACHE_DIR=$(CURDIR)/.venv-lowest/kernels OMP_WAIT_POLICY=PASSIVE .venv-lowest/bin/pytest -q $(TESTS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

compiled: .venv/installed-dev  ## the air game, which each test worker would otherwise compile
	$(BIN)/furball eval air --policy ace --games 2 > /dev/null

bench: .venv/installed-dev  ## time each kernel, step, inference and update
	$(BIN)/pytest -q benchmarks --benchmark-columns=median,iqr,rounds --benchmark-sort=name

compare: .venv/installed-dev  ## install the peers under .peers, and race them
	$(BIN)/python benchmarks/compare.py

SOURCES := pyproject.toml constraints.txt setup.py $(wildcard kernels/cpu/native/*.[ch]) kernels/cpu/native/build.py

.venv/installed-dev: EXTRAS := [dev]

.venv/installed .venv/installed-dev: $(SOURCES)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.$(EXTRAS)'
	touch $@ .venv/installed
