# Each target sets up what it needs in .venv. Only Python 3.11+ and make are required.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint

demo: $(VENV)/has-service
	$(BIN)/tensormachines demo $(ARGS)

# The tests start hundreds of processes, which must not each compile the source.
test: $(VENV)/has-test
	$(BIN)/python -m compileall -q app core
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: name one with PYTHON=python3.11.")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-service: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --disable-pip-version-check --quiet --editable .
	@touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --disable-pip-version-check --quiet --editable '.[$*]'
	@touch $@
