PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The tests start bisect hundreds of times, and it would be compiled each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint wheel-test llama

demo: $(VENV)/.run
	$(BIN)/bisect run plans/dsv4_corruption.yaml

test: $(VENV)/.test
	$(BIN)/pytest -n 3 --dist worksteal

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-test:
	sh tests/shipped/installed.sh $(PYTHON)

# Slow, and it downloads a server and a model: see docs/chat.md.
llama: $(VENV)/.run
	bash tests/llama/run.sh

$(VENV)/.run: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: $(VENV)/.run
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
