import shutil
import sys

import pytest

from support.installs import (
    ROOT,
    assert_answers,
    assert_links_from_outside,
    conda_environment,
    libraries_of,
    run,
)


def test_an_outside_project_links_the_installed_library(tmp_path):
    run("cmake", "--install", ROOT / "build/release", "--component=development", "--prefix", tmp_path / "first")
    assert_links_from_outside((tmp_path / "first").rename(tmp_path / "moved"), tmp_path)


def configure(folder, llama, status=0):
    output = run("cmake", "-S", ROOT, "-B", folder, "--preset=release", env={"LLAMA_PREFIX": llama}, status=status)
    return " ".join(output.split())


def test_a_prefix_without_llama_cpp_is_refused_although_another_is_at_hand(tmp_path):
    assert f"LLAMA_PREFIX is {tmp_path}, but the llama.cpp" in configure("build", tmp_path, status=1)


@pytest.mark.slow
def test_an_old_llama_cpp_is_refused_by_name(tmp_path):
    old = conda_environment(tmp_path / "llama", "--no-deps", "llama.cpp=8224=cpu*")
    assert f"The llama.cpp in {old}/lib is too old" in configure("build", old, status=1)


@pytest.mark.slow
def test_the_oldest_llama_cpp_that_is_promised_serves(tmp_path, serve, request):
    other = conda_environment(tmp_path / "llama", "llama.cpp=8646=cpu*")
    folder = ROOT / "build/other-llama"
    request.addfinalizer(lambda: shutil.rmtree(folder))
    configure(folder, other)
    run("cmake", "--build", folder, "--target", "baton", env={"CCACHE_BASEDIR": ROOT})
    run("cmake", "--install", folder, "--component=program", "--prefix", tmp_path)
    libraries = libraries_of(tmp_path / "bin/baton")
    assert all(libraries[f"lib{name}.so.0"].is_relative_to(other) for name in ("llama", "ggml", "mtmd"))
    assert_answers(serve(tmp_path / "bin/baton", env={"BATON_PYTHON": sys.executable}))
