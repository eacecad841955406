# The conda package: the program, the Python package and the C++ library. `make conda-package` builds it.

package:
  name: baton-llm
  version: 0.1.0

source:
  path: ..

build:
  script:
    - CMAKE_GENERATOR=Ninja $PYTHON -m pip install . --no-deps --no-build-isolation --verbose -C build-dir=build/conda
    - cmake --install build/conda --component development --prefix $PREFIX

requirements:
  build:
    - gxx_${{ target_platform }} 16.*
    - sysroot_${{ target_platform }} 2.34.*
    - clang-22
    - cmake >=4.4
    - ninja
  host:
    - python 3.12.*
    - pip
    - scikit-build-core
    - nanobind >=2.12,<4
    - llama.cpp 9222.* cpu*
    - libboost-devel 1.91.*
    - cli11 2.*
    - yaml-cpp 0.8.*
    - spdlog 1.*
    - fmt
    - xxhash 0.8.*
    - pcre2 10.*
    - prometheus-cpp 1.3.*
    - openssl 3.*
    - libcurl 8.*
    - libjpeg-turbo 3.*
    - libexif 0.6.*
    - libpng 1.6.*
    - libwebp-base 1.*
    - hdrhistogram-c
    - cuda-cudart-dev >=12.9
    - ucx 1.22.*
  # Only their headers are used. CUDA's driver and UCX are loaded if they are asked for.
  ignore_run_exports:
    from_package:
      - cuda-cudart-dev
      - ucx
  run:
    - python
    - llama.cpp 9222.*
    - jinja2 >=3.1
    - llguidance >=1.7,<1.10
    - numpy >=2
    - gguf >=0.17
    - huggingface_hub >=1.32,<3
    - pyarrow-core
    - libparquet
    - safetensors
    - tqdm
  run_constraints:
    - ucx >=1.19

tests:
  - python:
      imports: [baton.agent, baton.nixl, baton.models.resolver]
      pip_check: false
  - script: baton doctor

about:
  summary: Disaggregated LLM serving, and the transfer engine that moves its KV cache
  license: Apache-2.0
  license_file: LICENSE
