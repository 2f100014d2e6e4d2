# make demo | test | bench DATA=folder [ONLY=name] | reproduce DATA=folder
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
DATA ?= $(SPCRF_DATA)
DEMO := build/demo

.PHONY: demo test lint bench reproduce clean
.DELETE_ON_ERROR:

demo: $(VENV)/.installed
	$(BIN)/spcrf segment sample_data/images -o $(DEMO)/segments
	$(BIN)/spcrf refine sample_data/images sample_data/scores -o $(DEMO)/refined
	$(BIN)/spcrf evaluate sample_data/scores $(DEMO)/refined --truth sample_data/labels \
		--classes sample_data/classes.txt
	$(BIN)/python sample_data/picture.py $(DEMO)/refined $(DEMO)/before_after.png

test: lint
	SPCRF_DATA="$(DATA)" $(BIN)/pytest -q

lint: $(VENV)/.developer
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

need_data = $(or $(DATA),$(error name the data sets' folder: make $@ DATA=folder))

bench: $(VENV)/.developer
	$(BIN)/python -m benchmarks "$(need_data)" $(ONLY)

reproduce: $(VENV)/.installed
	PATH="$(abspath $(BIN)):$$PATH" bash benchmarks/reproduce.sh "$(need_data)" build/reproduce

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
