PYTHON ?= python3
BIN := .venv/bin
# A process for each core, so the numerical libraries take one thread each.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-slow test-manual test-browser test-interop test-install lint benchmarks screenshots

demo: .venv/.base
	$(BIN)/kinetrace demo

test: lint
	$(BIN)/kinetrace models fetch
	$(PYTEST)

# Training and exporting networks, killed runs and clusters.
test-slow: .venv/.dev
	$(PYTEST) tests/slow

# Every example in README.md and docs/, run in a folder of small samples.
test-manual: .venv/.dev
	$(PYTEST) --dist load tests/manual

# The pages, in the Chromium that is on PATH.
test-browser: .venv/.dev
	$(BIN)/pytest -q tests/browser

screenshots: .venv/.dev
	bash tests/interop/setup_mesh.sh
	PYTHONPATH=tests $(BIN)/python tests/browser/screenshots.py docs/images

# The exports, opened by OpenSim, Blender, Khronos's validator, a second C3D library, movement, sleap-io and supervision.
test-interop: .venv/.dev
	for setup in tests/interop/setup_*.sh; do bash $$setup || exit; done
	$(BIN)/pytest -q tests/interop

# A built wheel on the oldest Python and a git URL on the newest. Each is taken from PATH, or fetched by micromamba.
test-install: .venv/.dev
	$(BIN)/pytest -q -s tests/install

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

# pip compiles the modules of a wheel, but not those of an editable install.
.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[dev]"
	$(BIN)/python -m compileall -q src
	touch $@ .venv/.base
