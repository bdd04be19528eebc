# Needs only Python 3.11 or newer. Each target first installs what it needs into .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-ci lint docs lock install

demo: .venv/demo-installed
	$(BIN)/oculo demo

test: install
	$(BIN)/pytest -n 2 --dist loadfile $(PYTEST_FLAGS)

# The tests that need a browser, root, outside programs or minutes. .ci/run installs what they need.
# They spend much of their time waiting for a head, so three share two cores.
test-ci: install
	$(BIN)/pytest -n 3 --dist loadfile -m ci --ignore tests/containers $(PYTEST_FLAGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/zensical build --strict --clean

# Keeps the versions that still fit pyproject.toml. To move one on: make lock LOCK_FLAGS='-P numpy'
lock:
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --quiet \
		--no-annotate --custom-compile-command 'make lock' --output-file constraints.txt $(LOCK_FLAGS)

install: .venv/dev-installed

.venv/demo-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --prefer-binary --editable '.[analysis]'
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
