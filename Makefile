PYTHON ?= python3
BIN := .venv/bin
# Test workers share the cores, so each gets one thread.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --dist worksteal

.PHONY: demo test lint acceptance benchmarks notebooks oldest

demo: .venv/.core
	$(BIN)/python examples/demo.py

test: lint
	$(PYTEST)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

acceptance: .venv/.dev
	$(PYTEST) -m acceptance

benchmarks: .venv/.bench
	$(BIN)/python -m benchmarks $(TOPICS)

notebooks: .venv/.dev
	TQDM_DISABLE=1 $(BIN)/python notebooks/refresh.py

oldest: $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/oldest
	$(BIN)/uv pip install --quiet --python build/oldest --resolution lowest-direct --editable ".[dev]"
	$(subst $(BIN),build/oldest/bin,$(PYTEST))

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
