import pytest

from support.installs import (
    DEVELOPMENT,
    ROOT,
    assert_answers,
    assert_moves_buffers,
    cached_compiler,
    conda,
    conda_environment,
    libraries_of,
    run,
    virtual_environment,
)

pytestmark = pytest.mark.slow


def test_a_wheel_serves_and_moves_buffers(tmp_path, serve):
    build = ("wheel", ROOT, "--no-deps", "--no-build-isolation", "--wheel-dir=.", "-Cbuild-dir=build/whole-wheel")
    run(DEVELOPMENT / "bin/python", "-m", "pip", *build, env=cached_compiler(ROOT))
    [wheel] = tmp_path.glob("*.whl")
    prefix = virtual_environment(tmp_path / "venv", wheel)
    assert_moves_buffers(prefix)
    assert_answers(serve(prefix / "bin/baton"))


def test_the_last_commit_installs_from_git_in_the_documented_environment(tmp_path, serve):
    prefix = tmp_path / "env"
    conda("env", "create", "--prefix", prefix, "--file", ROOT / "environment.yml")
    # Activating can set LC_ALL, which is a part of ccache's key.
    install = ("env", "--unset=LC_ALL", "pip", "install", f"git+{ROOT.as_uri()}", "-Cbuild-dir=build/release")
    conda("run", "--prefix", prefix, *install, env={"TMPDIR": tmp_path, **cached_compiler(tmp_path)})
    assert libraries_of(prefix / "bin/baton")["libllama.so.0"].is_relative_to(prefix)
    assert_moves_buffers(prefix)
    assert_answers(serve(prefix / "bin/baton"))


@pytest.fixture(scope="module")
def portable_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "packaging/transfer_wheel.sh", folder, env={"CCACHE_BASEDIR": ROOT})
    [wheel] = folder.glob("*-cp312-abi3-manylinux_2_34_*.whl")
    return wheel


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14", "3.15"])
def test_the_transfer_wheel_needs_only_the_system(tmp_path, portable_wheel, version):
    python = conda_environment(tmp_path / "python", f"python={version}") / "bin/python"
    prefix = virtual_environment(tmp_path / "venv", portable_wheel, python)
    [extension] = prefix.glob("lib/*/site-packages/baton/_core.*.so")
    needed = {name for name, path in libraries_of(extension).items() if not path.is_relative_to(prefix)}
    assert needed <= {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "libgcc_s.so.1"}
    assert not any(path.is_relative_to(DEVELOPMENT.resolve()) for path in libraries_of(extension).values())
    assert_moves_buffers(prefix)
