import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.core.model import ToolSpec
from desktop_agent.models.providers.markup import MarkupSplitter
from tests.models.talk import gather

PARAMETERS = {"properties": {"path": {"type": "string"}, "n": {"type": "integer"}}}


def split(*chunks, tools=("read",)):
    markup = MarkupSplitter([ToolSpec(name, "", PARAMETERS) for name in tools])
    heard = gather([*(part for chunk in chunks for part in markup.feed(chunk)), *markup.end()])
    return heard.reasoning, heard.text, [(call.name, call.arguments) for call in markup.calls]


def sort(*chunks):
    return split(*chunks)[:2]


@pytest.mark.parametrize(
    ("written", "reasoning", "answer"),
    [
        ("\n<think>Hm</think>\n\nYes", "Hm", "Yes"),
        ("Hm, `x`</think>\nYes", "Hm, `x`", "Yes"),
        ("<think>Cut sho", "Cut sho", ""),
        ("<think>a</think>b</think>c", "a", "b</think>c"),
        ("End it with `</think>`.", "", "End it with `</think>`."),
        ("Use <think> and </think>.", "", "Use <think> and </think>."),
        ("[THINK]Hm[/THINK]Yes", "Hm", "Yes"),
        ("◁think▷Hm◁/think▷Yes", "Hm", "Yes"),
        ("<think>Hm</think> <response>Yes</response>", "Hm", "Yes"),
        ("<|channel>thought Hm<channel|>Yes", " Hm", "Yes"),
        (
            "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>final<|message|>Yes",
            "Hm",
            "Yes",
        ),
        ("<response>XML</response>", "", "<response>XML</response>"),
        ("<thing>", "", "<thing>"),
        ("    indented", "", "    indented"),
    ],
)
def test_reasoning_is_kept_out_of_the_answer(written, reasoning, answer):
    assert sort(written) == sort(*written) == (reasoning, answer)


ARGUMENTS = '{"path": "12", "n": 3}'
CALL = f'{{"name": "read", "arguments": {ARGUMENTS}}}'
TAGS = "<parameter=path>\n12\n</parameter>\n<parameter=n>\n3\n</parameter>\n"
INVOKE = '<invoke name="read">\n<parameter name="path">12</parameter><parameter name="n">3</parameter></invoke>'  # noqa: E501
FAMILIES = {
    "Hermes": f"<tool_call>\n{CALL}\n</tool_call>\n",
    "SmolLM2": f"<tool_call>[{CALL}]</tool_call>",
    "Granite": f"<|tool_call|>[{CALL}]",
    "Qwen Coder": f"<tool_call>\n<function=read>\n{TAGS}</function>\n</tool_call>",
    "GLM": "<tool_call>read\n<arg_key>path</arg_key><arg_value>12</arg_value>\n"
    "<arg_key>n</arg_key><arg_value>3</arg_value></tool_call>",
    "Mistral": f"[TOOL_CALLS]read[ARGS]{ARGUMENTS}",
    "older Mistral": f"[TOOL_CALLS] [{CALL}]",
    "Llama": f"<|python_tag|>{CALL.replace('arguments', 'parameters')}",
    "Llama's function": f"<function=read>{ARGUMENTS}</function>",
    "LFM": "<|tool_call_start|>[read(path='12', n=3)]<|tool_call_end|>",
    "Kimi": "<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0"
    f"<|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|><|tool_calls_section_end|>",
    "DeepSeek": "<!tool▁calls▁begin!><!tool▁call▁begin!>function<!tool▁sep!>read\n```json\n"
    f"{ARGUMENTS}\n```<!tool▁call▁end!><!tool▁calls▁end!>",
    "DSML": "<!DSML!function_calls>"
    + INVOKE.replace("<", "<!DSML!").replace("!DSML!/", "/!DSML!")
    + "</!DSML!function_calls>",
    "MiniMax": f"<minimax:tool_call>\n{INVOKE}\n</minimax:tool_call>",
    "gpt-oss": "<|channel|>commentary to=functions.read <|constrain|>json"
    f"<|message|>{ARGUMENTS}<|call|>",
    "Gemma": '<|tool_call>call:read{path:<|"|>12<|"|>,n:3}<tool_call|>',
    "Command": f'<|START_ACTION|>[{{"tool_name": "read", "parameters": {ARGUMENTS}}}]'
    "<|END_ACTION|>",
}


@pytest.mark.parametrize("family", FAMILIES)
def test_each_familys_calls_are_read(family):
    written = "I will look. " + FAMILIES[family].replace("!", "\uff5c") * 2
    assert split(written) == split(*written) == ("", "I will look. ", [("read", ARGUMENTS)] * 2)


@pytest.mark.parametrize("written", [CALL, f" [{CALL}]\n", "[read(path='12', n=3)]"])
def test_a_reply_that_is_nothing_but_a_call_needs_no_markup(written):
    assert split(written) == split(*written) == ("", "", [("read", ARGUMENTS)])


@pytest.mark.parametrize(
    "written",
    [
        f"Like so:\n```\n<tool_call>{CALL}</tool_call>\n```",
        f"````\n```\n<tool_call>{CALL}</tool_call>\n```\n````",
        f"~~~\n<tool_call>{CALL}</tool_call>\n~~~",
        f"Write `<tool_call>{CALL}</tool_call>`.",
        "Qwen puts <tool_call> before a call, and </tool_call> after it.",
        '{"name": "Ada", "arguments": {}}',
        f"{CALL} is how a call looks.",
        "<|tool_call_start|>[read(path=open('x'))]",
    ],
)
def test_what_only_looks_like_a_call_stays_text(written):
    assert split(written) == split(*written) == ("", written, [])


def test_no_call_is_read_without_tools_or_from_reasoning():
    written = FAMILIES["Hermes"]
    assert split(written, tools=()) == ("", written, [])
    for opening in ("<think>", ""):
        assert split(*f"{opening}{written}</think>No.") == (written, "No.", [])


def test_markup_inside_an_argument_is_part_of_it():
    arguments = json.dumps({"path": "</tool_call> `<tool_call>"})
    written = f'<tool_call>{{"name": "read", "arguments": {arguments}}}</tool_call>Then.'
    assert split(*written) == ("", "Then.", [("read", arguments)])


@pytest.mark.parametrize("family", ["Hermes", "Qwen Coder", "GLM", "Mistral", "Gemma"])
def test_half_a_call_is_never_taken_for_a_whole_one(family):
    _, text, [(name, arguments)] = split(FAMILIES[family].partition("3")[0])
    assert (text, name) == ("", "read")
    with pytest.raises(ValueError):
        json.loads(arguments)


PIECES = [
    "<think>",
    "</think>",
    "<",
    "</",
    "think>",
    "`",
    " ",
    "a",
    "[",
    "<response>",
    "</response>",
]


@given(st.lists(st.sampled_from([*PIECES, "<tool_call>", "</tool_call>", CALL])))
def test_where_chunks_are_split_makes_no_difference(chunks):
    written = "".join(chunks)
    assert split(*chunks) == split(written) == split(*written)
