PYTHON ?= python3
BIN := .venv/bin
OLDEST := .venv-oldest

.PHONY: demo page test test-all test-oldest lint

# Each stamp installs one set of extras into the virtual environment.
$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@

# Made afresh, since an installer keeps a version that still fits a lowered floor.
$(OLDEST)/.test: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/python -m pip install --quiet uv
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST) --resolution lowest-direct \
		--editable ".[test]"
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

# It leaves out the long simulations of the promises, to take no longer than test-all.
test-oldest: $(OLDEST)/.test
	OMP_NUM_THREADS=1 $(OLDEST)/bin/python -m pytest -q -p no:cacheprovider \
		-m "not servers and not download and not browser" --ignore tests/typing \
		--ignore tests/certify --ignore-glob "*_promise.py" --ignore-glob "*_guarantee.py"

lint: .venv/.test .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
