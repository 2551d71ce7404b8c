PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: train test faults benchmark supply lint install

train: $(INSTALLED)
	$(BIN)/python -m deploy.local $(ARGS)

test: $(INSTALLED)
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

faults: $(INSTALLED)
	$(BIN)/python -m pytest tests/faults tests/e2e/test_cluster.py --long --capture no $(ARGS)

# RLlib pins an older Gymnasium, so the peers have an environment of their own.
benchmark: .venv-peers/installed
	.venv-peers/bin/python -m benchmarks.race $(ARGS)

supply: .venv-peers/installed
	.venv-peers/bin/python -m benchmarks.supply $(ARGS)

.venv-peers/installed: pyproject.toml constraints.txt
	test -x .venv-peers/bin/python || $(PYTHON) -m venv .venv-peers
	grep -v '^gymnasium==' constraints.txt > .venv-peers/constraints.txt
	.venv-peers/bin/python -m pip install --quiet --constraint .venv-peers/constraints.txt --editable ".[peers]"
	touch $@

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
