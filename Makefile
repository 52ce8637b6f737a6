# `make lab` and `make test` each set up what they need in .venv.

PYTHON ?= python3
BIN := .venv/bin

# The toolkit's installer leaves the PATH alone.
CUDA_HOME ?= /usr/local/cuda
export PATH := $(PATH):$(CUDA_HOME)/bin

# NVIDIA's wheels supply nvcc on Linux. PyCUDA builds only against a real toolkit and driver.
ifeq ($(shell PATH="$(PATH)"; command -v nvcc),)
  CUDA_EXTRA := $(if $(filter Linux,$(shell uname -s)),nvcc)
else
  CUDA_EXTRA := $(shell nvidia-smi -L >/dev/null 2>&1 && echo gpu)
endif
CUDA := $(addprefix .venv/installed-,$(CUDA_EXTRA))

.PHONY: lab test peers frameworks lint sanitize sanitize-emulator soak soak-large architectures oldest oldest-nvcc
.NOTPARALLEL:

lab: .venv/installed $(CUDA)
	$(BIN)/workbench lab $(ARGS)

# Hundreds of processes import the package, and each would compile it where bytecode is not saved.
test: .venv/installed-test $(CUDA)
	$(BIN)/python -m compileall -q workbench
	$(BIN)/pytest --numprocesses=logical --dist=loadgroup -m "not peers" $(ARGS)
	$(if $(ARGS),,$(BIN)/pytest -m whole_gpu tests/arrays tests/frameworks)

peers: .venv/installed-test $(CUDA)
	$(BIN)/pytest --numprocesses=logical -m peers $(ARGS)

# PyTorch and JAX, without which `make test` skips the tests that use them.
frameworks: .venv/installed-test-frameworks

lint: .venv/installed-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	find cuda_src examples notebooks tests -name '*.cu*' -o -name '*.cpp' -o -name '*.h' | \
	  xargs $(BIN)/clang-format --dry-run --Werror

# Longer checks, for those who change the kernels: see docs/checks.md.
sanitize: .venv/installed-test $(CUDA)
	$(BIN)/python tests/checks/sanitize_gpu.py $(ARGS)

sanitize-emulator: .venv/installed-test
	$(BIN)/python tests/checks/sanitize_emulator.py $(ARGS)

soak architectures oldest: .venv/installed-test $(CUDA)
	$(BIN)/python tests/checks/$@.py $(ARGS)

soak-large: .venv/installed-test-frameworks $(CUDA)
	$(BIN)/python tests/checks/soak_large.py $(ARGS)

# The oldest release that we claim, from conda-forge: NVIDIA's wheels of CUDA 12 have no nvcc.
OLDEST := .venv/cuda-12.0

oldest-nvcc: PATH := $(abspath $(OLDEST))/bin:$(PATH)
oldest-nvcc: .venv/installed-test $(OLDEST)/bin/nvcc
	$(BIN)/python tests/checks/architectures.py --quick sm_60 sm_70 sm_90
	$(BIN)/pytest --numprocesses=logical tests/cub/test_cub_policies.py -k counterpart

$(OLDEST)/bin/nvcc: | $(BIN)/pip
	micromamba create --yes --prefix $(abspath $(OLDEST)) --channel conda-forge \
	  cuda-nvcc-impl=12.0 cuda-version=12.0

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	  { echo "Python 3.11 or later is needed: name one, as in make lab PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv .venv

INSTALL := $(BIN)/pip install --disable-pip-version-check --editable

.venv/installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	@touch $@

# The recorded rows and the occupancy calculator need no nvcc, so go on if there is no wheel.
.venv/installed-nvcc: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[nvcc]' && touch $@ || echo "Going on without nvcc."

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[$*]'
	@touch $@
