PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
BIN := $(VENV)/bin

.PHONY: demo test lint docs bench accuracy

demo: $(VENV)/.core
	$(BIN)/tensorclust demo

test: $(VENV)/.dev
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	$(BIN)/python scripts/readme.py
	@command -v quarto >/dev/null || { echo "The site needs Quarto: https://quarto.org"; exit 1; }
	$(BIN)/nbdev-docs

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/speed_shapes.py
	$(BIN)/python benchmarks/speed_gaps.py
	$(BIN)/python benchmarks/methods.py
	$(BIN)/python benchmarks/reading.py

accuracy: $(VENV)/.bench
	$(BIN)/python benchmarks/accuracy.py
	$(BIN)/python benchmarks/default_fit.py
	$(BIN)/python benchmarks/evidence.py
	$(BIN)/python benchmarks/studies.py
	$(BIN)/python benchmarks/signals.py
	$(BIN)/python benchmarks/markers.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: settings.ini | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.dev: settings.ini | $(BIN)/python
	$(BIN)/pip install -q -e ".[io,sparse,dask,dev]"
	touch $@ $(VENV)/.core

$(VENV)/.bench: settings.ini | $(BIN)/python
	$(BIN)/pip install -q -e ".[bench]"
	touch $@ $(VENV)/.core
