# Python 3.11, 3.12 or 3.13.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

MODEL ?= demo/run
STUDIES ?= demo/studies
PORT ?= 8000

.PHONY: demo serve test

demo: .venv/installed
	$(BIN)/segclr-oct demo

serve: .venv/installed-label $(if $(filter demo/run demo/studies,$(MODEL) $(STUDIES)),demo/studies)
	$(BIN)/segclr-oct serve --model "$(MODEL)" --studies "$(STUDIES)" --port $(PORT)

# The demo's phantom in MONAI Label's layout: one device with labels, the other without.
demo/studies: | .venv/installed-label
	$(BIN)/segclr-oct demo
	mkdir -p $@.partial/labels/final
	cp demo/phantom/*/images/* $@.partial
	cp demo/phantom/source/labels/* $@.partial/labels/final
	mv $@.partial $@

test: .venv/installed-dev .venv/installed-label
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadfile

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev,export]'
	touch $@ .venv/installed

# MONAI Label's own requirements conflict with ours, so the label extra stands in for them.
.venv/installed-label: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[label]'
	$(INSTALL) --no-deps monailabel
	touch $@ .venv/installed
