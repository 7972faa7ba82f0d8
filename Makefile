# make run       install, then run the quick benchmark on the best device
# make test      the C++ and Python tests
# make test-all  those with no sampling, the slow ones, and test-install
# make test-arm  the CPU's C++ tests, cross-compiled for Arm and run under QEMU
# make test-install  installs the sdist in a clean environment, and runs the quick benchmark
# make check-gpu VENV=DIR  test-all and the whole benchmark, on the GPU that DIR's PyTorch sees
# make lint      clang-format, clang-tidy, ruff and mypy
#
# Each needs GCC 16, and sets up the rest in .venv/ and build/.

PYTHON ?= python3
VENV ?= .venv
BUILD ?= build/release
JOBS ?= $(shell nproc)

BIN := $(abspath $(VENV))/bin
SITE_PACKAGES = $$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')
# NVIDIA's wheels keep cuobjdump and nvdisasm in a folder of their own.
NVIDIA_BIN = $(SITE_PACKAGES)/nvidia/cu13/bin
export PATH := $(BIN):$(PATH)

# On a GPU the benchmark needs PyTorch, which brings NVRTC. On a CPU, NumPy is enough.
RUN_EXTRA := $(if $(shell nvidia-smi -L 2>/dev/null | grep '^GPU'),torch,base)
CXX_FILES = $(shell find include src python tests examples -name '*.h' -o -name '*.cpp')
# Most of them are compiled, and so checked, in units: see cmake/units.cmake.
UNITS = $(shell sed -n 's|.*"file": "\(.*/Unity/.*\)".*|\1|p' $(BUILD)/compile_commands.json)
LONE_FILES = $(filter-out $(shell cut -s -d '"' -f 2 $(UNITS)),$(filter %.cpp,$(CXX_FILES)))
CONFIGURE = $(BIN)/cmake -S . -B $(BUILD) -G Ninja -DANYSTRIDE_PYTHON=ON \
            -DPython_EXECUTABLE=$(BIN)/python
# The build's commands are g++'s, whose omp.h clang lacks, and examples/cpp is not among them.
CLANG_TIDY = $(BIN)/clang-tidy -p $(BUILD) --quiet --config-file .clang-tidy \
             $(addprefix --extra-arg=, -I$(CURDIR)/include \
             -idirafter$(shell $(CXX) -print-file-name=include) -Wno-unknown-warning-option \
             -Wno-ignored-optimization-argument -std=c++23)
# Nor is the bridge, which is built at run time against the installed PyTorch.
CLANG_TIDY += --extra-arg=-isystem$(SITE_PACKAGES)/torch/include
# Left alone, clang takes the standard library of the system's GCC, which may be older.
CLANG_TIDY += --extra-arg=--gcc-install-dir=$(dir $(shell $(CXX) -print-libgcc-file-name))
# The slow tests take most of the memory, so `test-all` runs one process.
PYTEST_FLAGS = -m "not slow" -n $(JOBS) --maxprocesses 4

# $(call require,PACKAGES) installs the Debian packages that are missing. Elsewhere, bring your own.
require = @if command -v apt-get >/dev/null && ! dpkg -s $(1) >/dev/null 2>&1; then \
            root=$$([ "$$(id -u)" = 0 ] || echo sudo); \
            $$root apt-get update && $$root apt-get install -y --no-install-recommends $(1); fi

.PHONY: run test test-all test-arm check-gpu test-install lint module configure-tests clean
.NOTPARALLEL:

run: $(VENV)/has-$(RUN_EXTRA) module
	$(BIN)/anystride bench --quick

test: configure-tests module
	$(BIN)/cmake --build $(BUILD) -j $(JOBS)
	PATH=$(NVIDIA_BIN):$$PATH $(BIN)/ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	PATH=$(NVIDIA_BIN):$$PATH $(BIN)/pytest $(PYTEST_FLAGS)

test-all: PYTEST_FLAGS = --all
test-all: export ANYSTRIDE_TEST_ALL = 1
test-all: test test-install

test-arm: $(VENV)/has-base
	$(call require,qemu-user googletest)
	tests/cpu/run_on_arm.sh

check-gpu:
	$(BIN)/python -c 'import torch; print(torch.cuda.get_device_name())'
	$(MAKE) test-all
	$(BIN)/anystride bench elementwise convolutions

test-install: $(VENV)/has-test
	PYTHON=$(BIN)/python tests/install/run.sh sdist $(if $(ANYSTRIDE_TEST_ALL),wheel git)

lint: configure-tests $(VENV)/has-lint
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	@printf '%s\n' $(UNITS) $(LONE_FILES) | xargs -n 1 -P $(JOBS) $(CLANG_TIDY)

# One build serves the C++ tests and the Python module, which goes beside its sources.
module: $(VENV)/has-base
	$(CONFIGURE)
	$(BIN)/cmake --build $(BUILD) -j $(JOBS) --target _core
	cp --remove-destination $(BUILD)/python/_core*.so python/anystride/

configure-tests: $(VENV)/has-base $(VENV)/has-test
	$(call require,libgtest-dev libgmock-dev)
	$(CONFIGURE) -DANYSTRIDE_TESTS=ON

$(BIN)/pip:
	$(call require,python3-dev python3-venv)
	$(PYTHON) -m venv $(VENV)

# pip installs the dependencies and the command, and leaves the C++ to `module`.
INSTALL = $(BIN)/pip install --config-settings=wheel.cmake=false \
          --config-settings=editable.mode=inplace

$(VENV)/has-base: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable . 'cmake>=4.4' ninja 'nanobind>=3.1,<4'
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable '.[$*]'
	touch $@

clean:
	rm -rf $(BUILD) python/anystride/_core*.so
