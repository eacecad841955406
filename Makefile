# Everything is installed into .conda, in this folder. `make clean` removes it all.

CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))) $(MAMBA_EXE) $(CONDA_EXE))
PREFIX := $(CURDIR)/.conda
export PATH := $(PREFIX)/bin:$(PATH)
export LLAMA_PREFIX

SOURCES = $(shell git ls-files '*.cpp' '*.hpp')

.PHONY: run build test sanitize lint format clean

# make run ARGS="model.gguf --port 8080"
run: .conda/ready
	cmake --preset release --log-level=warning
	cmake --build build/release --target baton baton_python
	cmake --install build/release > build/release/install.log
	exec .conda/bin/baton serve $(ARGS)

build: .conda/ready
	cmake --preset release --log-level=warning
	cmake --build build/release --target baton baton_python
	cmake --install build/release > build/release/install.log

.conda/ready: environment.yml
	@test -n "$(CONDA)" || { echo "error: no micromamba, mamba or conda; get one from https://mamba.readthedocs.io" >&2; exit 1; }
	rm -rf .conda
	CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$(CONDA)" env create --prefix "$(PREFIX)" --file environment.yml
	touch $@
