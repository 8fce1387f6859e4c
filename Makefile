PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo page test test-all lint

# Each stamp installs one set of extras into the virtual environment.
$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@

demo: .venv/.base
	@mkdir -p build/demo
	$(BIN)/greenlane audit examples/demo/checked.csv
	@echo
	$(BIN)/greenlane fit examples/demo/checked.csv --max-error 2% -o build/demo/policy.json
	@echo
	$(BIN)/greenlane apply build/demo/policy.json examples/demo/new.csv -o build/demo/routed.csv
	@echo
	$(BIN)/python examples/demo/weeks.py build/demo

page: .venv/.base
	$(BIN)/greenlane lane demo build/page

test: .venv/.test
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto -m "not servers and not download"

test-all: .venv/.test-all
	tests/engines/with-postgres $(BIN)/python -m pytest -q -m "servers or download"

lint: .venv/.test .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
