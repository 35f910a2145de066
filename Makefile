TORCH := torch==2.13.0
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install demo check test lint test-image-packages test-container test-slurm gpu-check

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	python3 -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt $(TORCH) --editable '.[all,test]'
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

# The fast tier: lint, types, and the tests that start no process and load no model.
check: lint
	$(BIN)/pytest --numprocesses=2 --dist=loadfile -m 'not slow and not container and not slurm'

test: lint
	scripts/install_chromium.sh
	scripts/install_llama_server.sh $(CURDIR)/$(VENV)/llama
	$(BIN)/pytest --numprocesses=2 --dist=loadfile

# The tests of all that the image runs, with the image's own torch and requirements. It downloads about 4 GB.
IMAGE_VENV := .venv-image
$(IMAGE_VENV)/.installed: pyproject.toml requirements.txt
	python3 -m venv $(IMAGE_VENV)
	$(IMAGE_VENV)/bin/python -m pip install --quiet torch==2.9.1 --requirement requirements.txt --editable '.[server,test]'
	touch $@

test-image-packages: $(IMAGE_VENV)/.installed
	$(IMAGE_VENV)/bin/pytest --numprocesses=2 --dist=loadfile \
		test/gpu test/learners test/llm test/pipeline test/task test/text test/test_image_steps.py test/test_upstream_api.py

# Builds and runs the images with Podman, on a stand-in base and model. Needs root on Debian, as does test-slurm.
test-container test-slurm: export CONTAINERS_CONF := $(CURDIR)/test/container/containers.conf
test-container: $(INSTALLED)
	scripts/stand_in_base.sh $(BIN)/python $(TORCH)
	$(BIN)/pytest -m container -s

test-slurm: $(INSTALLED)
	scripts/stand_in_base.sh $(BIN)/python $(TORCH)
	scripts/one_node_slurm.sh $(BIN)/pytest -m slurm -s

# With PYTHON=/path/to/python, that interpreter's packages are used and no .venv is made.
gpu-check: export PYTHONPATH := $(CURDIR)$(if $(PYTHONPATH),:$(PYTHONPATH))
gpu-check: export USE_HUB_KERNELS := 0
gpu-check: $(if $(PYTHON),,$(INSTALLED))
	$(or $(PYTHON),$(BIN)/python) benchmarks/gpu_check.py
	$(or $(PYTHON),$(BIN)/python) -m pytest --quiet test/gpu/scenarios.py
