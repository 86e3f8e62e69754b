PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
TOOLS := .tools
INSTALL := $(BIN)/python -m pip install --quiet -c constraints.txt

.PHONY: install demo test test-servers lint bench docs constraints

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e ".[formats]"
	touch $@

$(VENV)/.extra-%: $(VENV)/.installed
	$(INSTALL) -e ".[$*]"
	touch $@

demo: install
	@$(BIN)/python jobs/demo.py

test: $(VENV)/.extra-test
	$(BIN)/python -m pytest -q -n auto

test-servers: $(addprefix $(VENV)/.extra-,test test-servers s3 slurm) $(TOOLS)/.installed
	PATH="$$PATH:$(CURDIR)/$(TOOLS)/conda/bin" $(BIN)/python -m pytest -q -n auto -m servers tests/deploy

# SeaweedFS as the S3 server, Compose to check its file, and the Dask operator for its resource definitions.
$(TOOLS)/.installed: | install
	micromamba create --quiet --yes --prefix $(CURDIR)/$(TOOLS)/conda -c conda-forge seaweedfs docker-compose
	$(INSTALL) --no-deps --upgrade --target $(TOOLS)/operator dask-kubernetes==2026.3.0
	touch $@

lint: $(VENV)/.extra-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.extra-bench
	$(BIN)/python -m benchmarks $(ONLY)
	$(if $(ONLY),,env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks.machine_limits)

docs: install
	$(BIN)/python docs/make_reference.py

constraints:
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt
