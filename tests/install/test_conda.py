import pytest

from support.installs import (
    ROOT,
    assert_answers,
    assert_links_from_outside,
    assert_moves_buffers,
    conda_environment,
    libraries_of,
    run,
)


@pytest.mark.slow
def test_the_package_runs_in_a_new_environment(tmp_path, serve):
    rattler = conda_environment(tmp_path / "rattler", "rattler-build") / "bin/rattler-build"
    run(rattler, "build", "--recipe", ROOT / "packaging/recipe.yaml", "--output-dir=conda")
    prefix = conda_environment(tmp_path / "env", f"--channel={(tmp_path / 'conda').as_uri()}", "baton-llm")
    assert libraries_of(prefix / "bin/baton")["libllama.so.0"].is_relative_to(prefix)
    assert_moves_buffers(prefix)
    assert_answers(serve(prefix / "bin/baton"))
    assert_links_from_outside(prefix, tmp_path)
