import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.system.text import decode


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("", "utf-8"),
        ("plain\r\n", "ascii"),
        ("naïve café 😀\n", "utf-8"),
        ("marked\n", "utf-8-sig"),
        ("wide é\n", "utf-16"),
        ("这是一个报告，关于季度销售。\n", "gbk"),
        ("これは日本語です。\n", "shift_jis"),
        ("Привет, это тест.\n", "cp1251"),
    ],
)
def test_text_comes_out_and_goes_back_the_same(text, encoding):
    decoded = decode(data := text.encode(encoding))
    assert (decoded.text, decoded.encode(text)) == (text, data)


@pytest.mark.parametrize(
    "data", ["Tea\nPrice: £5".encode("cp1252"), "Tea\ncafé".encode() + b"\xa3."]
)
def test_a_guessed_encoding_is_admitted(data):
    assert "is a guess" in decode(data).doubt and "in line 2" in decode(data).doubt


@pytest.mark.parametrize(
    ("text", "encoding", "charset"),
    [
        ("Price: £5", "utf-8", None),
        ("<meta charset=iso-8859-1>Price: “£5”", "cp1252", None),
        ("<meta charset=iso-8859-1>Price: £5", "utf-8", None),
        ("Price: “£5”", "cp1252", "ISO-8859-1"),
        ("Price: £5", "utf-8", "ISO-8859-1"),
        ("Price: £5", "utf-8", "no such thing"),
        ("\x1b[1mcafé\x1b[0m", "cp1252", "ISO-8859-1"),
        ("日本語", "iso2022_jp", "ISO-2022-JP"),
    ],
)
def test_utf_8_and_else_a_declared_encoding_leave_no_doubt(text, encoding, charset):
    decoded = decode(text.encode(encoding), charset=charset)
    assert (decoded.text, decoded.doubt) == (text, "")


@pytest.mark.parametrize("data", [bytes(100), bytes(range(256)) * 4, b"\x7fELF\2\1\1\0\0\0"])
def test_binary_data_is_refused_by_name(data):
    with pytest.raises(Problem, match="program holds binary data"):
        decode(data, "program")
