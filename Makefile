PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
BIN := $(VENV)/bin

.PHONY: demo test lint

demo: $(VENV)/.core
	$(BIN)/tensorclust demo

test: $(VENV)/.dev
	$(BIN)/pytest -q -n 2

lint: $(VENV)/.dev
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: settings.ini | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.dev: settings.ini | $(BIN)/python
	$(BIN)/pip install -q -e ".[io,sparse,dask,dev]"
	touch $@ $(VENV)/.core
