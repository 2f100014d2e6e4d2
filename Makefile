# make demo | test | test-newest | gpu-check | bench DATA=folder [ONLY=name] | reproduce DATA=folder
# make scaling: how batches and threads use this machine's cores; it needs no data
# make weights DATA=folder: trains the default model's network; see spcrf/judge/WEIGHTS.md
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
DATA ?= $(SPCRF_DATA)
# The newest Python for which every dependency has a wheel.
NEWEST_VERSION := 3.14
NEWEST := build/newest
FILE_TESTS := formats geotiff image_files masks not_data nifti nnunet pickles pipelines score_files windows
DEMO := build/demo

.PHONY: demo test test-newest gpu-check lint bench scaling reproduce weights clean
.DELETE_ON_ERROR:

demo: $(VENV)/.installed
	$(BIN)/spcrf segment sample_data/images -o $(DEMO)/segments
	$(BIN)/spcrf refine sample_data/images sample_data/scores -o $(DEMO)/refined \
		--overlays $(DEMO)/overlays --classes sample_data/classes.txt
	$(BIN)/spcrf evaluate sample_data/scores $(DEMO)/refined --truth sample_data/labels \
		--classes sample_data/classes.txt
	$(BIN)/python sample_data/picture.py $(DEMO)

test: lint
	SPCRF_DATA="$(DATA)" $(BIN)/pytest -q --numprocesses 2 --dist worksteal

# Newer Pythons get newer decoders. Tests that need PyTorch are skipped here.
test-newest: $(NEWEST)/bin/python
	$< -m pip install --quiet --disable-pip-version-check --no-compile --only-binary :all: \
		--upgrade --upgrade-strategy eager --editable . pytest pytest-xdist
	CI= $< -m pytest -q --numprocesses 2 $(FILE_TESTS:%=tests/cli/test_%.py)

$(NEWEST)/bin/python:
	if command -v python$(NEWEST_VERSION); then python$(NEWEST_VERSION) -m venv $(NEWEST); else \
		micromamba create -q -y -p "$(abspath $(NEWEST))" -c conda-forge python=$(NEWEST_VERSION) pip; fi

# On a real card, with PYTHON's own PyTorch, Triton, Numba and scikit-image. It installs nothing.
# The variable keeps any import from starting CUDA before the parts are forked.
gpu-check:
	PYTORCH_NVML_BASED_CUDA_CHECK=1 $(PYTHON) -m tests.gpu

lint: $(VENV)/.developer
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

need_data = $(or $(DATA),$(error name the data sets' folder: make $@ DATA=folder))

bench: $(VENV)/.developer
	$(BIN)/python -m benchmarks "$(need_data)" $(ONLY)

scaling: $(VENV)/.installed
	$(BIN)/python -m benchmarks.scaling

reproduce: $(VENV)/.installed
	PATH="$(abspath $(BIN)):$$PATH" bash benchmarks/reproduce.sh "$(need_data)" build/reproduce

weights: $(VENV)/.installed
	$(PIP) --editable ".[recipe]"
	$(BIN)/python -m recipe.export
	$(BIN)/python -m recipe.heads "$(need_data)/train" build/recipe/scores
	$(BIN)/python -m recipe.scenes "$(need_data)/train" build/recipe/scores build/recipe/examples
	$(BIN)/python -m recipe.fit build/recipe/examples build/recipe/weights.npz
	cp build/recipe/weights.npz spcrf/judge/weights.npz

clean:
	rm -rf build dist

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) --editable .
	touch $@

$(VENV)/.developer: $(VENV)/.installed
	$(PIP) --editable ".[dev]"
	$(PIP) --editable ".[reference]" || \
		echo "pydensecrf did not build (it needs a C++ compiler): its comparisons will be skipped"
	touch $@
