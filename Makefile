# uv makes the environments, and fetches the Python of .python-version if the machine lacks it.
# `make PYTHON=/path/to/python3.14` names the one to make them with.
PYTHON_VERSION := $(shell cat .python-version)
UV := $(if $(shell command -v uv),uv,.uv/bin/uv)
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: train test faults benchmark tasks slow-env screens supply shipped-agent lint install uv

train: $(INSTALLED)
	$(BIN)/python -m deploy.local $(ARGS)

test: $(INSTALLED)
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

faults: $(INSTALLED)
	$(BIN)/python -m pytest tests/faults tests/e2e/test_cluster.py tests/e2e/test_local.py --long --capture no $(ARGS)

benchmark: .venv-peers/installed
	.venv-peers/bin/python -m benchmarks.race $(ARGS)

tasks: $(INSTALLED)
	$(UV) pip install --quiet --python .venv -c constraints.txt --group tasks
	$(BIN)/python -m benchmarks.tasks $(ARGS)

slow-env: .venv-peers/installed
	.venv-peers/bin/python -m benchmarks.slow_env $(ARGS)

screens: .venv-peers/installed
	.venv-peers/bin/python -m benchmarks.screens $(ARGS)

supply: .venv-peers/cpprb/installed
	.venv-peers/bin/python -m benchmarks.supply $(ARGS)

shipped-agent: $(INSTALLED)
	$(BIN)/python -m deploy.local --seed 303 --run-dir runs/shipped
	mkdir -p actors/shipped_agent
	cp "$$(ls -d runs/shipped/checkpoints/*-best | tail -1)"/* actors/shipped_agent

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): .venv/pyvenv.cfg pyproject.toml constraints.txt
	@echo "Installing. The first time takes minutes, and on Linux up to 6 GB for torch with CUDA."
	$(UV) pip install --quiet --python .venv -c constraints.txt -e ".[dev]" --group game
	touch $@

# RLlib pins an older Gymnasium, so the peers have an environment of their own.
.venv-peers/installed: .venv-peers/pyvenv.cfg pyproject.toml constraints.txt
	grep -v '^gymnasium==' constraints.txt > .venv-peers/constraints.txt
	$(UV) pip install --quiet --python .venv-peers -c .venv-peers/constraints.txt -e ".[peers]" --group game
	touch $@

# cpprb has no wheel for Python 3.14, and its source reads a field that NumPy 2 has moved.
.venv-peers/cpprb/installed: .venv-peers/installed
	.venv-peers/bin/pip download --quiet --no-deps --no-binary cpprb --dest $(@D) cpprb==11.0.0
	tar -xf $(@D)/*.tar.gz -C $(@D) --strip-components 1
	sed -i.old 's/__pyx_v_d->subarray/PyDataType_SUBARRAY(__pyx_v_d)/' $(@D)/cpprb/*.cpp
	$(UV) pip install --quiet --python .venv-peers -c .venv-peers/constraints.txt $(@D)
	touch $@

# Checked each time, since an upgrade of the system can take away the Python behind an environment.
.venv/pyvenv.cfg .venv-peers/pyvenv.cfg: uv
	@$(@D)/bin/python --version 2>/dev/null | grep -qF "Python $(PYTHON_VERSION)." \
	    || $(UV) venv --clear --seed --python "$(or $(PYTHON),$(PYTHON_VERSION))" $(@D)

# Without uv on the PATH, any Python installs it here. That runs from /, where pyenv does not see
# .python-version and ask for a Python that is yet to be fetched.
uv:
	@$(UV) --version >/dev/null 2>&1 \
	    || { (cd / && python3 -m venv --clear "$(CURDIR)/.uv") && .uv/bin/pip install --quiet uv; } \
	    || { echo "flapx: install uv first: https://docs.astral.sh/uv/" >&2; exit 1; }
