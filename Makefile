# Everything is installed into .conda, in this folder. `make clean` removes it all.

CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))) $(MAMBA_EXE) $(CONDA_EXE))
PREFIX := $(CURDIR)/.conda
export PATH := $(PREFIX)/bin:$(PATH)
export CONDA LLAMA_PREFIX

# The builds of llama.cpp to try in turn, when .conda is made. Both have Vulkan.
LLAMA_BUILD ?= $(if $(shell nvidia-smi -L 2>/dev/null | grep '^GPU'),cuda cpu,cpu)

# Each compiler takes up to a gigabyte.
JOBS ?= $(shell nproc)
# ON compiles each target as one file: a third of the time from cold, but a slow rebuild.
UNITY ?= OFF
CONFIGURE = cmake --preset release --log-level=warning -U "llama_*" -U "ggml_DIR" -U "GGML_*"
MARKERS = not slow
SANITIZERS = asan tsan
CXX_FILES = $(shell git ls-files '*.cpp' '*.hpp' '*.cu')

# clang-tidy spends most of its time parsing, so it gets these precompiled. Every file must then have the same flags.
TIDY_HEADERS = algorithm chrono expected filesystem format functional map memory ranges string thread vector
TIDY_FLAGS = -O2 -DNDEBUG -fPIC -fvisibility=hidden -isystem$(PREFIX)/include

# The tests load NIXL from its own wheel, whose dependencies would bring PyTorch.
NIXL := build/nixl/.nixl_cu12.mesonpy.libs/libnixl_capi.so

.PHONY: run build test test-all test-install test-aarch64 wheel conda-package sanitize build-sanitized gpu-check figures lint format configure clean

# make run ARGS="model.gguf --port 8080"
run: build
	exec .conda/bin/baton serve $(ARGS)

build: configure
	cmake --build build/release -j $(JOBS) --target baton baton_python
	cmake --install build/release > build/release/install.log

test: export BATON_NIXL_LIBRARY = $(CURDIR)/$(NIXL)
test: export PATH := $(PATH):$(CURDIR)/build/browser/bin:$(CURDIR)/build/promtool
test: build $(NIXL) build/browser build/promtool
	cmake --build build/release -j $(JOBS)
	ctest --test-dir build/release --output-on-failure
	pytest -q -m "$(MARKERS)"

# The same, and the tests that are marked as slow.
test-all: MARKERS =
test-all: test

# Every way to install, each into a new environment.
test-install: build
	pytest -q tests/install

test-aarch64: .conda/ready
	JOBS=$(JOBS) scripts/test_aarch64.sh

wheel: .conda/ready
	packaging/transfer_wheel.sh dist

conda-package: | build/rattler
	build/rattler/bin/rattler-build build --recipe packaging/recipe.yaml --output-dir dist/conda

# The transfer and scheduling tests, under ASan with UBSan, and under TSan.
sanitize: build-sanitized
	for preset in $(SANITIZERS); do ctest --test-dir build/$$preset --output-on-failure || exit 1; done

build-sanitized: .conda/ready
	for preset in $(SANITIZERS); do \
		cmake --preset $$preset --log-level=warning && cmake --build build/$$preset -j $(JOBS) || exit 1; \
	done

# A bundle that tests and times the transfer engine on any machine with a GPU. This one needs none.
gpu-check: configure
	cmake --build build/release -j $(JOBS) --target transfer_test device_copies baton_python
	benchmarks/gpu/bundle.sh

# Measures again, and rewrites the docs' tables. make figures ONLY="router transfer"; ONLY=--list says what each needs.
figures: export BATON_NIXL_LIBRARY = $(CURDIR)/$(NIXL)
figures: build $(NIXL)
	python benchmarks/figures.py $(ONLY)

lint: .conda/ready
	@clang-format --dry-run --Werror $(CXX_FILES)
	ruff format --check
	ruff check
	mypy
	$(CONFIGURE) -B build/lint
	printf '#include <%s>\n' $(TIDY_HEADERS) > build/tidy.hpp
	clang++-22 -std=c++23 $(TIDY_FLAGS) -fpch-instantiate-templates build/tidy.hpp -o build/tidy.pch
	run-clang-tidy -quiet -hide-progress -j $(JOBS) -p build/lint \
		$(addprefix -extra-arg=,$(TIDY_FLAGS) -include-pch $(CURDIR)/build/tidy.pch) \
		'^$(CURDIR)/(src|python|tests|benchmarks|examples)/'

format: .conda/ready
	@clang-format -i $(CXX_FILES)
	ruff check --fix-only
	ruff format

configure: .conda/ready
	$(CONFIGURE) -DCMAKE_UNITY_BUILD=$(UNITY)

build/browser:
	"$(CONDA)" create --yes --quiet --prefix $(CURDIR)/$@ --override-channels --channel conda-forge firefox geckodriver

# Where apt cannot give promtool and the PATH has none, one test is skipped.
build/promtool:
	-scripts/get_promtool.sh $@/promtool

build/rattler:
	"$(CONDA)" create --yes --quiet --prefix $(CURDIR)/$@ --override-channels --channel conda-forge rattler-build

$(NIXL): | .conda/ready
	.conda/bin/python -m pip install --quiet --no-deps --upgrade --target build/nixl nixl-cu12==1.6.0

.conda/ready: environment.yml
	@test -n "$(CONDA)" || { echo "error: no micromamba, mamba or conda; get one at https://mamba.readthedocs.io" >&2; exit 1; }
	@mkdir -p build
	@for kind in $(LLAMA_BUILD); do \
		echo "Making .conda with the $$kind build of llama.cpp"; \
		rm -rf .conda; \
		sed "/llama.cpp=/s/cpu/$$kind/" environment.yml > build/environment.yml; \
		CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$(CONDA)" env create --prefix "$(PREFIX)" --file build/environment.yml && exit 0; \
		echo "The $$kind build of llama.cpp could not be installed" >&2; \
	done; exit 1
	touch $@

clean:
	rm -rf .conda build dist
