PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-browser test-interop lint benchmarks screenshots

demo: .venv/.base
	$(BIN)/kinetrace demo

test: lint
	$(BIN)/kinetrace models fetch
	$(BIN)/pytest -q

# The pages, in the Chromium that is on PATH.
test-browser: .venv/.dev
	$(BIN)/pytest -q tests/browser

screenshots: .venv/.dev
	PYTHONPATH=tests $(BIN)/python tests/browser/screenshots.py docs/images

# The exports, opened by OpenSim, Blender, Khronos's validator and a second C3D library.
test-interop: .venv/.dev
	for setup in tests/interop/setup_*.sh; do bash $$setup || exit; done
	$(BIN)/pytest -q tests/interop

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# DATA is the folder that docs/benchmarks.md describes; SUITES picks some of them.
benchmarks: .venv/.dev
	$(BIN)/python -m benchmarks "$(or $(DATA),$(error give DATA=FOLDER))" $(SUITES)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[dev]"
	touch $@ .venv/.base
