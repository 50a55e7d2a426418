# `make serve` and `make test` each install what is missing, into .venv and .tools.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --no-compile --constraint constraints.txt
# pip would compile on one core. Some libraries ship files for other Pythons, which don't compile.
COMPILE := $(BIN)/python -W ignore -m compileall -qq -j 0 -x /tests/ .venv/lib || true
# The tests start many processes, each of which would compile our code again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve test pytest lint style types tools constraints

# Options go in ARGS: make serve ARGS="--port 8080"
serve: .venv/.serve
	@exec $(BIN)/drapnet serve $(ARGS)

test:
	@$(MAKE) --no-print-directory --jobs style tools
	@$(MAKE) --no-print-directory --jobs types pytest

# xdist would start the files with the fewest tests last, and those are the slowest.
pytest: .venv/.test
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 15 $(ARGS)

lint: style types

style: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo

types: .venv/.test
	$(BIN)/mypy

tools:
	bash .ci/tools

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.serve: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@$(COMPILE)
	@touch $@

.venv/.test: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --quiet --editable ".[dev]"
	@$(COMPILE)
	@touch .venv/.serve $@

# Pins what .venv holds. torch pins its own CUDA libraries, which differ between platforms.
constraints:
	echo "# The tested versions, written by \`make constraints\`." > constraints.txt
	$(BIN)/pip freeze --exclude-editable | grep -Ev '^(nvidia-|cuda-|triton=)' >> constraints.txt
