# `make PYTHON=python3.12` chooses the Python; by default, the first supported one is taken.
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: train test faults benchmark supply lint install always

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

.venv-peers/installed: .venv-peers/pyvenv.cfg pyproject.toml constraints.txt
	grep -v '^gymnasium==' constraints.txt > .venv-peers/constraints.txt
	.venv-peers/bin/python -m pip install --quiet --constraint .venv-peers/constraints.txt --editable ".[peers]"
	touch $@

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): .venv/pyvenv.cfg pyproject.toml constraints.txt
	@echo "Installing. The first time takes minutes, and on Linux up to 6 GB for torch with CUDA."
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Checked each time, since an upgrade of the system can take away the Python behind an environment.
.venv/pyvenv.cfg .venv-peers/pyvenv.cfg: always
	@sh scripts/make-venv.sh $(@D)
