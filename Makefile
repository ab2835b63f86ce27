PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Three workers suit two cores, since many tests wait for a server or a lease.
PYTEST := $(BIN)/pytest -n 3 --dist worksteal
# The tests start bisect hundreds of times, and it would be compiled each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-long python38 compose kubernetes lint schemas wheel-test
.PHONY: llama real-servers

demo: $(VENV)/.run
	$(BIN)/bisect run plans/dsv4_corruption.yaml

test: $(VENV)/.test
	$(PYTEST) -m 'not slow'

test-slow: $(VENV)/.test
	$(PYTEST) -m 'slow and not long'

# What CI has no time for. Run it before a release.
test-long: $(VENV)/.test
	$(PYTEST) -m long

# The oldest Python that a host may have. The slow tests look for it here, and then on PATH.
python38: .cache/python38/bin/python3.8

.cache/python38/bin/python3.8:
	micromamba create --yes --quiet --prefix $(CURDIR)/.cache/python38 --channel conda-forge python=3.8

# Docker Compose, which Debian has only in version 1. The slow tests look here, and then on PATH.
compose: .cache/compose/bin/docker-compose

.cache/compose/bin/docker-compose:
	micromamba create --yes --quiet --prefix $(CURDIR)/.cache/compose --channel conda-forge docker-compose

# Likewise a cluster's programs. Later releases need cgroup v2.
kubernetes: .cache/kubernetes/bin/kube-apiserver

.cache/kubernetes/bin/kube-apiserver:
	micromamba create --yes --quiet --prefix $(CURDIR)/.cache/kubernetes --channel conda-forge etcd \
		kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The schemas of plans and sites are generated from the kinds. A test fails if they are stale.
schemas: $(VENV)/.run
	$(BIN)/python -m bisector.plan.schemas schemas

wheel-test:
	sh tests/shipped/installed.sh $(PYTHON)

# These two are slow, and download servers and a model: see docs/chat.md.
llama: $(VENV)/.run
	bash tests/llama/fetch.sh
	$(BIN)/python tests/llama/hunt.py

real-servers: $(VENV)/.test .cache/servers/.installed
	bash tests/llama/fetch.sh
	$(BIN)/pytest tests/load/real_servers.py

.cache/servers/.installed: tests/load/real_servers.txt
	$(PYTHON) -m venv .cache/servers/venv
	.cache/servers/venv/bin/pip install --quiet --requirement $<
	.cache/servers/venv/bin/hf download HuggingFaceTB/SmolLM2-135M-Instruct --quiet \
	  --local-dir .cache/servers/smollm2 config.json generation_config.json model.safetensors \
	  tokenizer.json tokenizer_config.json
	touch $@

$(VENV)/.run: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: $(VENV)/.run
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
