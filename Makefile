# Python 3.11, 3.12 or 3.13.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

# Empty for the starter model.
MODEL ?=
STUDIES ?= demo/studies
PORT ?= 8000

.PHONY: demo serve starter test

demo: .venv/installed
	$(BIN)/segclr-oct demo

serve: .venv/installed-label $(if $(filter demo/studies,$(STUDIES)),demo/studies)
	$(BIN)/segclr-oct serve $(if $(MODEL),--model "$(MODEL)") --studies "$(STUDIES)" --port $(PORT)

# The demo's phantom in MONAI Label's layout: one device with labels, the other without.
demo/studies: | .venv/installed-label
	test -e demo/phantom/datalist.json || \
	  $(BIN)/python -c "from monai_ext.simulation.phantom import write_phantom; write_phantom('demo/phantom')"
	mkdir -p $@.partial/labels/final
	cp demo/phantom/*/images/* $@.partial
	cp demo/phantom/source/labels/* $@.partial/labels/final
	mv $@.partial $@

# The two networks of the starter model train side by side, on one core each.
starter: .venv/installed
	$(MAKE) --jobs 2 runs/starter.done runs/scout.done
	$(BIN)/python -m monai_ext.runs.starter runs/starter runs/scout

runs/%.done:
	OMP_NUM_THREADS=1 $(BIN)/segclr-oct train --recipe $* --output_dir runs/$*
	touch $@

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
