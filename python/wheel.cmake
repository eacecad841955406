# Where things go in a wheel. pyproject.toml has CMake read this right after project().
set(CMAKE_INSTALL_BINDIR ${SKBUILD_SCRIPTS_DIR} CACHE PATH "" FORCE)
set(BATON_PYTHON_INSTALL_DIR ${SKBUILD_PLATLIB_DIR} CACHE PATH "" FORCE)
