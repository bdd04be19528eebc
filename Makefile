# Needs only Python 3.11 or newer. Each target sets up .venv first.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-ci lint install

demo: install
	$(BIN)/oculo demo

test: install
	$(BIN)/pytest -n 2 --dist loadfile $(PYTEST_FLAGS)

# The tests that need a browser, root, outside programs or minutes. .ci/run installs what they need.
test-ci: install
	$(BIN)/pytest -n 2 --dist loadfile -m ci --ignore tests/containers $(PYTEST_FLAGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
