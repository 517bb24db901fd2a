PYTHON ?= python3
BIN := .venv/bin
# Stamps: what the demo needs is installed; the checks' and suites' packages are too.
CORE := .venv/core-installed
DEV := .venv/dev-installed
# The Pythons that both glamor and the pinned torch support.
PYTHONS := 3.11 3.12 3.13 3.14
FOUND = $(shell $(PYTHON) -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null)
# Compiling first spares each process that a test starts, where Python writes no bytecode itself.
PYTEST = $(BIN)/python -m compileall -q glamor envs evals experiments && \
	$(BIN)/pytest -q -n 2 --dist worksteal

.PHONY: demo test test-slow lint bench

demo: $(CORE)
	$(BIN)/glamor train maze

test: $(DEV)
	$(PYTEST) -m "not slow"

test-slow: $(DEV)
	$(PYTEST) -m slow

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: $(DEV)
	$(BIN)/python benchmarks/time_to_goal.py gridworld --algos glamor dqn-her gcsl ppo
	$(BIN)/python benchmarks/planners.py
	$(BIN)/python benchmarks/checkpoints.py
	$(BIN)/python benchmarks/throughput.py atari

$(BIN)/pip:
	$(if $(filter $(FOUND),$(PYTHONS)),,$(error glamor needs Python $(firstword $(PYTHONS)) to \
	$(lastword $(PYTHONS)), and $(PYTHON) is $(or $(FOUND),missing); name another, as in \
	`make PYTHON=python3.12 $(MAKECMDGOALS)`))
	$(PYTHON) -m venv .venv

$(CORE): requirements.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -r requirements.txt -e .
	touch $@

$(DEV): requirements-dev.txt $(CORE)
	$(BIN)/pip install -r requirements-dev.txt
	touch $@
