PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
TOOLS := $(or $(KOORDWEB_TOOLS),.tools)

.PHONY: run test lint bench schema messages tools lock

run: .venv/.runtime
	$(BIN)/koordweb serve $(ARGS)

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/python -m benchmarks $(ARGS)

schema: .venv/.dev
	$(BIN)/python manage.py spectacular --settings tests.settings --validate --fail-on-warn --file docs/openapi.yaml

messages: .venv/.dev
	$(BIN)/python -m tools.messages $(ARGS)

# The real programs that tests use, apart from Chromium. Needs micromamba.
tools:
	micromamba create --yes --quiet --prefix $(abspath $(TOOLS)) --override-channels --channel conda-forge \
		'kubernetes-server=1.34' 'kubernetes-client=1.34' etcd redis-server postgresql docker-compose \
		kubernetes-helm prometheus jq

# Needs uv.
LOCK := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml
lock:
	$(LOCK) -o requirements.txt
	$(LOCK) --extra dev --constraint requirements.txt -o requirements-dev.txt

.venv/.runtime: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "koordweb needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(PIP) install $(PIP_FLAGS) --requirement requirements.txt
	$(PIP) install --no-deps --editable .
	touch $@

.venv/.dev: .venv/.runtime requirements-dev.txt
	$(PIP) install $(PIP_FLAGS) --requirement requirements-dev.txt
	touch $@
