PYTHON ?= python3
PORT ?= 8080
TEST_WORKERS ?= 4
UV ?= uv

BIN := .venv/bin
INSTALLED := .venv/.installed
COMPILE = $(UV) pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--custom-compile-command "make lock"

.PHONY: run test check generated faults lock

# `exec`, so that a signal sent to make reaches the service and not just a shell.
run: $(INSTALLED)
	@exec $(BIN)/switchyard serve --port $(PORT) --workflows examples

# More workers than cores, since tests often wait. They start many processes, so bytecode must be cached.
test: $(INSTALLED)
	@PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses $(TEST_WORKERS) --dist loadfile

check: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites openapi/openapi.json and the generated docs.
generated: $(INSTALLED)
	@$(BIN)/python -m scripts.generate_files

# The long fault run; see docs/fault-testing.md.
faults: $(INSTALLED)
	@$(BIN)/python -m tests.faults $(OPTIONS)

# Needs uv. Keeps the pins that still fit; `make lock UPGRADE=1` moves them all to the newest.
lock:
	@$(COMPILE) $(if $(UPGRADE),--upgrade) --output-file requirements/runtime.txt
	@$(COMPILE) $(if $(UPGRADE),--upgrade) --output-file requirements/dev.txt \
		--extra dev --constraint requirements/runtime.txt

$(INSTALLED): pyproject.toml requirements/runtime.txt requirements/dev.txt | $(BIN)/pip
	@echo "Installing Switchyard and its dependencies into .venv"
	@$(BIN)/pip install -qq --disable-pip-version-check --requirement requirements/dev.txt --editable .
	@touch $@

# Pip is the last thing that venv installs, so an attempt that broke off is made again.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "Switchyard needs Python 3.11 or newer, and $(PYTHON) is older or missing." \
			"Name another, as in: make run PYTHON=python3.12" >&2; exit 1; }
	@$(PYTHON) -m venv .venv
