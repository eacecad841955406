"""`baton eval` on data sets from a mock of the hub."""

import io

import pyarrow
import pyarrow.parquet

from measure.mock_server import MockServer
from support.evaluation import evaluate


def parquet(rows):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file)
    return file.getvalue()


def choices(*answers):
    return parquet([{"question": f"É{n}?", "subject": "art", "choices": [*"wxyz"], "answer": n} for n in answers])


def test_only_the_needed_splits_are_downloaded_and_then_need_no_network(hub, tmp_path, monkeypatch):
    needed = {
        "all/dev-00000-of-00001.parquet": choices(0, 1, 2, 3, 0),
        "all/test-00000-of-00002.parquet": choices(0, 1),
        "all/test-00001-of-00002.parquet": choices(2, 3),
    }
    others = {"all/auxiliary_train-00000-of-00001.parquet": b"", "art/test-00000-of-00001.parquet": b""}
    hub.repositories["datasets/cais/mmlu"] = needed | others
    with MockServer(say=lambda _: " C") as server:
        saved, _ = evaluate(tmp_path, "mmlu", server)
        assert sorted(hub.downloads) == [*needed]
        assert (saved["servers"][0]["right"], len(saved["questions"])) == (1, 4)
        assert "É3?\nA. w\nB. x\nC. y\nD. z\nAnswer: D\n\n" in server.bodies[0]["prompt"]
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        assert evaluate(tmp_path, "mmlu", server)[0] == saved


def test_another_repository_and_bad_ones(hub, tmp_path):
    sums = parquet([{"question": "Six?", "answer": "#### 6"}] * 5)
    hub.repositories = {
        "datasets/owner/sums": {"main/test-0.parquet": sums, "main/train-0.parquet": sums},
        "datasets/owner/half": {"main/test-0.parquet": sums},
        "datasets/owner/page": {"main/test-0.parquet": b"<html>"},
    }
    with MockServer(say=lambda _: "6") as server:
        assert evaluate(tmp_path, "gsm8k", server, "--data=owner/sums")[0]["servers"][0]["right"] == 5
        for name, words in (("half", "no main/train-"), ("page", "cannot read"), ("absent", "no such repository")):
            printed = evaluate(tmp_path, "gsm8k", server, f"--data=owner/{name}", status=1)[1]
            assert words in printed and "Traceback" not in printed
