PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# Test workers share the cores, so each gets one thread.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --dist worksteal

.PHONY: demo test lint docs acceptance benchmarks notebooks

demo: .venv/.core
	$(BIN)/python examples/demo.py

test: .venv/.dev
	$(MAKE) --jobs 2 lint docs
	$(PYTEST)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers auto
	$(BIN)/lint-imports

# A warning fails the build.
docs: .venv/.dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs --doctree-dir build/doctrees . build/site

acceptance: .venv/.dev
	$(PYTEST) -m acceptance

benchmarks: build/bench/.ready
	build/bench/bin/python -m benchmarks $(TOPICS)

# The peers hold NumPy back, so they get an environment of their own.
build/bench/.ready: pyproject.toml
	$(PYTHON) -m venv build/bench
	build/bench/bin/python -m pip install --quiet --editable ".[bench]"
	touch $@

notebooks: .venv/.dev
	TQDM_DISABLE=1 $(BIN)/python notebooks/refresh.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
