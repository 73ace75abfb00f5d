PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

# These wait for whole searches, servers and applications.
SLOW := $(addprefix tests/,benchmark cli cuda fuzz/test_property.py learn picking profile remote store/test_accidents.py tuning)

.PHONY: demo test test-slow bytecode lint bench bench-gpu fuzz kills installs

demo: $(INSTALLED)
	$(BIN)/loopwright tune examples/matmul.c

test: bytecode
	$(BIN)/pytest -n auto $(addprefix --ignore=,$(SLOW))

test-slow: bytecode
	$(BIN)/pytest -n auto --dist worksteal $(SLOW)

# Tests start the program a thousand times, and Python may have been told not to keep its bytecode.
bytecode: $(INSTALLED)
	$(BIN)/python -m compileall -q src

# A cached verdict on import order outlives the move of a module, so ruff starts afresh.
lint: $(INSTALLED)
	$(BIN)/ruff check --no-cache .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Either variable could make OpenBLAS run slower than it can, and so flatter the ratios.
bench: $(INSTALLED)
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m bench

bench-gpu: $(INSTALLED)
	$(BIN)/python -m bench gpu

fuzz: $(INSTALLED)
	$(BIN)/python tests/fuzz/run.py --cases 5000

kills: $(INSTALLED)
	cd tests && ../$(BIN)/python -m support.accidents --kills 200

installs:
	.ci/installs

$(INSTALLED): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
