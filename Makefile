PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALLED := .venv/installed
TREE := build/tree

# Python compiles only the modules that are used, which is far quicker than pip compiling all.
unexport PYTHONDONTWRITEBYTECODE
PIP := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt

.PHONY: demo test pytest lint install bench

demo: $(INSTALLED)
	rm -rf build/demo
	$(BIN)/hierarq check examples/taxi_maxq.hq
	$(BIN)/hierarq train examples/taxi_maxq.hq --steps 20000 --out build/demo
	$(BIN)/hierarq eval build/demo --episodes 1000
	$(BIN)/hierarq inspect build/demo --out build/report.html

test: $(INSTALLED)
	$(MAKE) --no-print-directory --jobs 2 lint pytest

pytest: $(INSTALLED)
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal

# mypy and import-linter need the folders nested as they are once installed.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(TREE) && mkdir -p $(TREE)
	cp -Rp hierarq $(TREE)/ && cp -Rp grammar compiler runtime examples $(TREE)/hierarq/
	cd $(TREE) && $(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../mypy hierarq $(CURDIR)/benchmarks
	cd $(TREE) && $(BIN)/lint-imports ../../pyproject.toml --no-cache --no-logo

bench: $(INSTALLED)
	-$(PIP) --editable ".[bench]"
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/overheads.py
	$(BIN)/python benchmarks/waits.py

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable ".[atari,minari,minigrid,mujoco,ray,dev]"
	touch $@
