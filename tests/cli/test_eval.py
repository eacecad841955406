import json
import re

import pytest

from measure.mock_server import MockServer
from support.evaluation import evaluate, write_mmlu


@pytest.fixture
def data(tmp_path, monkeypatch):
    """Forty questions, whose answer is B."""
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    for subject, numbers in (("small_sums", range(10)), ("large_sums", range(10, 40))):
        write_mmlu(tmp_path, "test", subject, [(f"{n} + 1?", n, n + 1, n + 2, n + 3, "B") for n in numbers])
        write_mmlu(tmp_path, "dev", subject, [(f"{subject} {n}?", "w", "x", "y", "z", "ABCDAB"[n]) for n in range(6)])
    return tmp_path


def pupil(wrong=(), right=" B", **options):
    return MockServer(say=lambda text: " C" if int(re.findall(r"(\d+) \+", text)[-1]) in wrong else right, **options)


def test_mmlu_is_asked_in_its_usual_words_and_scored(data):
    with pupil(wrong=range(10)) as server:
        saved, printed = evaluate(data, "mmlu", server, "--data=.")
    shots = "".join(f"small_sums {n}?\nA. w\nB. x\nC. y\nD. z\nAnswer: {'ABCDA'[n]}\n\n" for n in range(5))
    heading = "The following are multiple choice questions (with answers) about small sums.\n\n"
    [body] = (body for body in server.bodies if "\n7 + 1?" in body["prompt"])
    assert body["prompt"] == f"{heading}{shots}7 + 1?\nA. 7\nB. 8\nC. 9\nD. 10\nAnswer:"
    assert (body["model"], body["temperature"], body["max_tokens"]) == ("mock", 0, 2)
    assert "40 of 40 questions in 2 subjects" in printed
    assert "75.00% (30 of 40), 95% interval 58.80 to 87.31" in printed
    pairs = zip(saved["questions"], saved["servers"][0]["answers"], strict=True)
    assert {(question["subject"], reply["answer"]) for question, reply in pairs} == {
        ("small_sums", "C"),
        ("large_sums", "B"),
    }


def test_gsm8k_through_chat_with_a_key(tmp_path):
    for split, rows in (
        ("train", [("One?", "Easy.\n#### 1")]),
        ("test", [("Big?", "#### 1,200"), ("Low?", "#### -3")]),
    ):
        (tmp_path / f"{split}.jsonl").write_text("\n".join(json.dumps({"question": q, "answer": a}) for q, a in rows))
    with MockServer(say=lambda _: "2 * 600 is $1200.00.", api_key="k") as server:
        saved, _ = evaluate(tmp_path, "gsm8k", server, "--data=.", "--shots=1", "--chat", "--api-key=k")
        assert "train split has 1 examples" in evaluate(tmp_path, "gsm8k", server, "--data=.", status=1)[1]
    assert saved["servers"][0]["score"] == 50
    asked = {body["messages"][0]["content"] for body in server.bodies}
    assert asked == {f"Question: One?\nAnswer: Easy.\n#### 1\n\nQuestion: {q}\nAnswer:" for q in ("Big?", "Low?")}
    assert (server.bodies[0]["stop"], server.bodies[0]["max_tokens"]) == (["Question:"], 256)


@pytest.mark.parametrize(
    ("first", "second", "lost", "gained", "p", "status"),
    [([], range(4), 4, 0, 1 / 16, 0), ([], range(5), 5, 0, 1 / 32, 1), (range(9), [0, 9], 1, 8, 511 / 512, 0)],
)
def test_only_a_significant_drop_fails(data, first, second, lost, gained, p, status):
    with pupil(first) as baseline, pupil(second) as candidate:
        saved, printed = evaluate(data, "mmlu", baseline, candidate, "--data=.", status=status)
    assert saved["comparison"] == {
        "identical": 40 - lost - gained,
        "lost": lost,
        "gained": gained,
        "p": pytest.approx(p),
    }
    assert ("FAILED" in printed) == bool(status) != saved["passed"]


def test_the_same_letter_in_other_words_is_not_identical(data):
    with pupil() as baseline, pupil(right="B.") as candidate:
        flags = ("--data=.", "-n", 7, "--model=a", "--model=b", "--min-identical=90")
        saved, _ = evaluate(data, "mmlu", baseline, candidate, *flags, status=1)
    assert saved["comparison"] == {"identical": 0, "lost": 0, "gained": 0, "p": 1}
    assert [body["model"] for body in baseline.bodies + candidate.bodies] == [*"a" * 7, *"b" * 7]


def test_saved_answers_stand_for_their_server(data):
    flags = ("--data=.", "-n", 30)
    with pupil(range(20, 40)) as other, pupil(range(3)) as baseline, pupil(range(2, 30)) as candidate:
        earlier, _ = evaluate(data, "mmlu", other, baseline, *flags)
        (data / "earlier.json").write_text(json.dumps(earlier, indent=2))
        live, _ = evaluate(data, "mmlu", baseline, candidate, *flags, status=1)
        saved, _ = evaluate(data, "mmlu", "earlier.json", candidate, *flags, status=1)
    live["servers"][0]["url"] = "earlier.json"
    assert saved == live


def test_saved_answers_to_other_questions_are_refused_before_anything_is_asked(data):
    with pupil() as server:
        saved, _ = evaluate(data, "mmlu", server, "--data=.")
        cut_short = saved["servers"][0] | {"answers": saved["servers"][0]["answers"][:-1]}
        for content, flag, words in (
            (saved, "-n39", '"questions"'),
            (saved, "--shots=1", '"shots"'),
            (saved, "--chat", '"chat"'),
            (saved, "--max-tokens=3", '"max_tokens"'),
            (saved | {"servers": [cut_short]}, "--seed=0", "not what baton eval saves"),
            (saved | {"servers": []}, "--seed=0", "not what baton eval saves"),
            ([saved, saved], "--seed=0", "2 results"),
        ):
            (data / "earlier.json").write_text(json.dumps(content))
            _, printed = evaluate(data, "mmlu", server, "earlier.json", "--data=.", flag, status=1)
            assert "earlier.json" in printed and words in printed
    assert len(server.bodies) == 40


@pytest.mark.parametrize(("wrong", "status"), [(7, 0), (8, 1)])
def test_a_reference_score(data, wrong, status):
    with pupil(range(wrong)) as server:
        saved, _ = evaluate(data, "mmlu", server, "--data=.", "--reference=90", status=status)
    assert saved["reference"]["right_to_pass"] == 33


def test_a_failed_request_never_passes(data):
    with pupil(fault=lambda n: "cut" if n == 3 else None) as server:
        saved, printed = evaluate(data, "mmlu", server, "--data=.", status=1)
    assert saved["servers"][0]["right"] == 39 and "1 of the requests" in printed
    with pupil(fault=lambda _: "refuse") as server:
        assert "too busy" in evaluate(data, "mmlu", server, "--data=.", status=1)[1]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--data=. --reference=0.63", "a percentage"),
        ("--data=. --min-identical=100", "two servers"),
        ("--data=. --shots=7", "has 6 examples of large_sums"),
        ("--data=test", "neither test/SUBJECT_test.csv nor test.jsonl"),
    ],
)
def test_mistakes_are_named_before_anything_is_asked(data, flags, words):
    with pupil() as server:
        assert words in evaluate(data, "mmlu", server, *flags.split(), status=1)[1]
    assert not server.bodies
