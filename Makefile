PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test test-slow lint bench

demo: $(READY)
	$(BIN)/glamor train maze

test: $(READY)
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not slow"

test-slow: $(READY)
	$(BIN)/pytest -q -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: $(READY)
	$(BIN)/python benchmarks/time_to_goal.py gridworld --algos glamor dqn-her gcsl ppo
	$(BIN)/python benchmarks/planners.py
	$(BIN)/python benchmarks/checkpoints.py
	$(BIN)/python benchmarks/throughput.py atari

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("glamor needs Python 3.11 or newer; run make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt -e .
	touch $@
