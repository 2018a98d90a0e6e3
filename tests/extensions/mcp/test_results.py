import pytest

from desktop_agent.extensions.mcp.results import LONGEST, render


def answer(*texts, structured=None):
    return {
        "content": [{"type": "text", "text": t} for t in texts],
        "structuredContent": structured,
    }


@pytest.mark.parametrize(
    ("texts", "structured", "told"),
    [
        (['{"a":1}'], {"a": 1}, '{"a":1}'),
        (["1", "2"], {"result": [1, 2]}, "1\n2"),
        (["words"], {"content": "words"}, "words"),
        (["Found one"], {"result": [7]}, 'Found one\n{"result": [7]}'),
        ([], {"a": 1}, '{"a": 1}'),
    ],
)
def test_structured_data_is_told_once(texts, structured, told, tmp_path):
    assert render(answer(*texts, structured=structured), "s", (), tmp_path).output == told


def test_a_long_result_keeps_its_ends_and_its_marks(tmp_path):
    text = render(answer(f"start{'x' * 5_000_000}end"), "s", (), tmp_path).text
    assert len(text) < LONGEST + 100 and "\nstart" in text and text.endswith("end\n</result>")
