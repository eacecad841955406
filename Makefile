# Everything is installed into .conda, in this folder. `make clean` removes it all.

CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))) $(MAMBA_EXE) $(CONDA_EXE))
PREFIX := $(CURDIR)/.conda
export PATH := $(PREFIX)/bin:$(PATH)
export LLAMA_PREFIX

# Each compiler takes up to a gigabyte.
JOBS ?= $(shell nproc)
CXX_FILES = $(shell git ls-files '*.cpp' '*.hpp')

.PHONY: run build test sanitize lint format configure clean

# make run ARGS="model.gguf --port 8080"
run: build
	exec .conda/bin/baton serve $(ARGS)

build: configure
	cmake --build build/release -j $(JOBS) --target baton baton_python
	cmake --install build/release > build/release/install.log

test: build
	cmake --build build/release -j $(JOBS)
	ctest --test-dir build/release --output-on-failure
	pytest -q

# The transfer and scheduling tests, under ASan with UBSan, and under TSan.
sanitize: .conda/ready
	for preset in asan tsan; do \
		cmake --preset $$preset --log-level=warning && cmake --build build/$$preset -j $(JOBS) && \
		ctest --test-dir build/$$preset --output-on-failure || exit 1; \
	done

lint: configure
	@clang-format --dry-run --Werror $(CXX_FILES)
	ruff format --check
	ruff check
	mypy
	run-clang-tidy -quiet -hide-progress -j $(JOBS) -p build/release -extra-arg=-isystem$(PREFIX)/include \
		'^$(CURDIR)/(src|python|tests|benchmarks|examples)/'

format: .conda/ready
	@clang-format -i $(CXX_FILES)
	ruff check --fix-only
	ruff format

configure: .conda/ready
	cmake --preset release --log-level=warning -U "llama_*" -U "ggml_DIR" -U "GGML_*"

.conda/ready: environment.yml
	@test -n "$(CONDA)" || { echo "error: no micromamba, mamba or conda; get one at https://mamba.readthedocs.io" >&2; exit 1; }
	rm -rf .conda
	CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$(CONDA)" env create --prefix "$(PREFIX)" --file environment.yml
	touch $@

clean:
	rm -rf .conda build
