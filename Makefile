BIN := .venv/bin
# Landlock needs no root, but eBPF does. `make demo SUDO=` shows the same denial without it.
SUDO ?= $(if $(filter 0,$(shell id -u)),,$(shell command -v sudo))
PYTEST := $(BIN)/pytest -q -n auto --dist loadfile

.PHONY: demo test test-all test-agents test-repos test-kernels lint bench fuzz man dist lock setup setup-tests

demo: setup
	$(SUDO) $(BIN)/seisin-linux demo

test: lint
	$(PYTEST) -m 'not thorough'

test-all: lint
	$(PYTEST)

test-agents: setup-tests
	$(PYTEST) tests/agents

test-repos: setup-tests
	$(PYTEST) --dist load tests/profiles/test_repos.py

test-kernels: setup-tests
	$(BIN)/python -m tools.guests $(ARGS)

lint: setup-tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup-tests
	$(BIN)/python -m tools.bench $(ARGS)

fuzz: setup-tests
	$(BIN)/python -m tools.fuzz $(ARGS)

man: setup
	$(BIN)/python scripts/manual.py

dist: setup-tests
	$(BIN)/uv build

lock: setup-tests
	$(BIN)/uv pip compile --quiet --universal --generate-hashes --no-header --no-annotate \
		--python-version 3.11 --all-extras --group dev pyproject.toml --output-file requirements.lock

setup:
	@scripts/provision.sh

setup-tests:
	@scripts/provision.sh --tests
