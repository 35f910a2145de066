TORCH := torch==2.13.0
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install demo test lint test-container test-slurm gpu-check

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	python3 -m venv $(VENV)
	$(BIN)/python -m pip install --quiet $(TORCH) --editable '.[all,test]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/dragon demo

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/shellcheck --external-sources *.sh scripts/*.sh evaluation/*.sh .ci/run
	$(BIN)/hadolint Dockerfile evaluation/Dockerfile

test: lint
	scripts/install_chromium.sh
	scripts/install_llama_server.sh $(CURDIR)/$(VENV)/llama
	$(BIN)/pytest --numprocesses=2 --dist=loadfile

# Builds and runs the images with Podman, on a stand-in base and model. Needs root on Debian, as does test-slurm.
test-container test-slurm: export CONTAINERS_CONF := $(CURDIR)/test/container/containers.conf
test-container: $(INSTALLED)
	scripts/stand_in_base.sh $(BIN)/python $(TORCH)
	$(BIN)/pytest -m container -s

test-slurm: $(INSTALLED)
	scripts/stand_in_base.sh $(BIN)/python $(TORCH)
	scripts/one_node_slurm.sh $(BIN)/pytest -m slurm -s

# With PYTHON=/path/to/python, that interpreter's packages are used and no .venv is made.
gpu-check: $(if $(PYTHON),,$(INSTALLED))
	PYTHONPATH=$(CURDIR)$${PYTHONPATH:+:$$PYTHONPATH} $(or $(PYTHON),$(BIN)/python) scripts/gpu_check.py
