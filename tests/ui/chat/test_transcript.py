import socket
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtCore import QAbstractEventDispatcher, QEvent, QPoint, Qt
from PySide6.QtGui import QContextMenuEvent, QHelpEvent
from PySide6.QtWidgets import QApplication, QMenu, QScrollBar, QToolTip, QWidget

from desktop_agent.core.events import MessageAdded, MessageChanged, ReasoningDelta, TextDelta
from desktop_agent.core.messages import Message, ToolCall, Usage
from desktop_agent.ui.widgets import theme

LEFT = Qt.MouseButton.LeftButton
FRAGMENTS = [
    *("word ", "**bold** ", "*", "`", "`code` ", "~~", "[link](a.txt)", "[1]", "🎉", "报告", "<b>"),
    *("\n", "\n\n", "\r\n", "  ", "\t", "\n# ", "\n- ", "\n  - ", "\n1. ", "\n- [x] ", "\n> "),
    *("\n```python\n", "\n```\n", "\n   ```sh\n", '"""', "\n---\n", "\n\n[1]: https://a.example\n"),
    *("\n| a | b |\n|---|--:|\n", "| 1 | 2 |\n", "| x | y |\n" * 35, "x = 1\n" * 50, "long " * 700),
]


def reply(text, **more):
    return Message("assistant", text, **more)


def numbered(count):
    return [Message("user" if n % 2 else "assistant", f"Message {n}.") for n in range(count)]


def paragraphs(count):
    return "".join(f"Paragraph {n}.\n\n" for n in range(count))


def test_markdown_is_shown_without_its_marks_and_html_stays_text(reader):
    reader.open(reply("# Title\n\n**Bold** ~~old~~ <b>raw</b>\n\n1. one\n1. two\n\n- [x] done"))
    assert reader.text.split("\n") == [
        "Title",
        "Bold old <b>raw</b>",
        "1.",
        "one",
        "2.",
        "two",
        "done",
    ]


def test_what_the_person_typed_is_never_markup(reader):
    reader.open(Message("user", "**a** <img src=x> [b](c)"))
    assert reader.text == "**a** <img src=x> [b](c)"


def test_streaming_in_any_chunks_ends_as_the_whole_text_does(make_reader):
    streaming, whole = make_reader(), make_reader()

    @settings(max_examples=40)
    @given(st.lists(st.sampled_from(FRAGMENTS), min_size=4, max_size=25).map("".join), st.data())
    def check(text, data):
        cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=8)))
        streaming.view.show_messages([])
        live = streaming.begin_reply("")
        for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True):
            streaming.send(TextDelta(live.id, text[start:end]))
        finished = replace(live, text=text, state="done")
        streaming.send(MessageChanged(finished))
        whole.open(finished)
        for each in (streaming, whole):
            each.view.findChild(QScrollBar).hide()  # it goes by guesses for what is out of view
        assert streaming.text == whole.text
        assert streaming.view.grab().toImage() == whole.view.grab().toImage()

    check()


def test_a_stream_appears_by_itself_and_leaves_no_timer_running(reader, qtbot):
    live = reader.begin_reply("")
    widgets = [reader.view, *reader.view.findChildren(QWidget)]
    assert "Writing a reply" in [widget.accessibleName() for widget in widgets]
    reader.view.handle(TextDelta(live.id, "Hello"))
    qtbot.waitUntil(lambda: reader.text == "Hello")
    reader.view.handle(MessageChanged(replace(live, text="Other words", state="stopped")))
    qtbot.waitUntil(lambda: reader.text.startswith("Other words\nStopped"))
    timers = QAbstractEventDispatcher.instance().registeredTimers
    assert not any(timers(widget) for widget in [reader.view, *reader.view.findChildren(QWidget)])


def test_the_view_follows_a_stream_until_the_person_scrolls_up(reader):
    live = reader.begin_reply(paragraphs(60))
    assert reader.text.endswith("Paragraph 59.")
    reader.press(Qt.Key.Key_PageUp)
    seen, where = reader.text, reader.point("Paragraph 35.")
    reader.send(TextDelta(live.id, "More.\n\n" * 50 + "The end."))
    assert (reader.text, reader.point("Paragraph 35.")) == (seen, where)
    reader.click("Jump to the end")
    reader.send(TextDelta(live.id, " Truly."))
    assert reader.text.endswith("The end. Truly.")
    assert "Jump to the end" not in reader.buttons


@pytest.mark.parametrize("zoom", [1, 1.25])
def test_the_screen_holds_what_a_fresh_paint_would_after_streaming_and_scrolling(reader, zoom):
    text = "Some **words**.\n\n```sh\nls\npwd\n```\n\n| a | b |\n|-|-|\n| 1 | 2 |\n\n" * 12
    reader.view.set_zoom(zoom)
    live = reader.begin_reply("Start.\n\n")
    for step, start in enumerate(range(0, len(text), 13)):
        reader.send(TextDelta(live.id, text[start : start + 13]))
        if step > 40:
            reader.view.scroll_by(-20 if step % 3 else 28)
        QApplication.processEvents()
        on_screen = reader.view.screen().grabWindow(reader.view.winId()).toImage()
        assert on_screen == reader.view.grab().toImage().convertToFormat(on_screen.format()), step


def test_a_mere_click_does_not_stop_the_view_from_following(reader, qtbot):
    live = reader.begin_reply(paragraphs(60))
    qtbot.mousePress(reader.view, LEFT)
    reader.send(TextDelta(live.id, paragraphs(5)))
    qtbot.mouseRelease(reader.view, LEFT)
    reader.send(TextDelta(live.id, "The end."))
    assert reader.text.endswith("The end.")


def test_a_selection_and_the_view_stay_while_the_stream_goes_on(reader):
    text = paragraphs(40) + "Some 🎉 open words"
    live = reader.begin_reply(text)
    reader.drag("Paragraph 39", "open")
    where = reader.point("Paragraph 39")
    reader.send(TextDelta(live.id, " go on.\n\n" + paragraphs(30)))
    reader.send(
        MessageChanged(replace(live, text=f"{text} go on.\n\n{paragraphs(30)}", state="done"))
    )
    assert reader.point("Paragraph 39") == where
    assert reader.copy() == "Paragraph 39.\n\nSome 🎉 open"


def test_dragging_selects_across_code_lists_tables_and_messages(reader):
    text = "Intro\n\n```py\nx = 1\n  y\n```\n- one\n- two\n\n|a|b|\n|-|-|\n|c|last|"
    reader.open(Message("user", "My question"), reply(text))
    reader.drag("question", "last")
    assert reader.copy() == "question\n\nIntro\n\nx = 1\n  y\n- one\n- two\n\na\tb\nc\tlast"


def test_a_double_click_selects_a_word_and_select_all_the_message(reader, qtbot):
    reader.open(reply("alpha beta gamma\n\ndelta"), Message("user", "Thanks"))
    qtbot.mouseDClick(reader.view, LEFT, pos=reader.point("beta"))
    assert reader.copy() == "beta"
    reader.press(Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
    assert reader.copy() == "alpha beta gamma\n\ndelta"


def test_remote_images_are_links_and_nothing_is_fetched(reader, qtbot):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/secret.png"
        reader.open(reply(f'![chart]({url})\n\n<img src="{url}">'))
        reader.view.grab()
        qtbot.mouseClick(reader.view, LEFT, pos=reader.point("Image: chart"))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert reader.links == [url]


@pytest.mark.parametrize(
    ("text", "words", "links"),
    [
        ("See [report p. 3](memory:report.pdf#page=3).", "report", ["memory:report.pdf#page=3"]),
        ("[notes](file:///notes.txt)", "notes", ["file:///notes.txt"]),
        ("At (https://a.example/b_(c)).", "https", ["https://a.example/b_(c)"]),
        ("A [source][1].\n\nMore.\n\n[1]: https://a.example", "source", ["https://a.example"]),
        ("[bad](javascript:alert(1))", "bad", []),
        ("plain [link](a.txt)", "plain", []),
    ],
)
def test_a_link_is_reported_only_when_it_is_clicked(reader, qtbot, text, words, links):
    reader.open(reply(text))
    assert reader.links == []
    qtbot.mouseClick(reader.view, LEFT, pos=reader.point(words))
    assert reader.links == links


@pytest.mark.qt_log_ignore("This plugin does not support", extend=True)
def test_a_link_shows_its_target_and_opens_from_the_keyboard(reader):
    reader.open(reply("[Your bank](https://elsewhere.example)"))
    point = reader.point("Your")
    QApplication.sendEvent(reader.view, QHelpEvent(QEvent.Type.ToolTip, point, point))
    assert "https://elsewhere.example" in QToolTip.text()
    QToolTip.hideText()
    asked = QContextMenuEvent(QContextMenuEvent.Reason.Keyboard, QPoint(), QPoint())
    QApplication.sendEvent(reader.view, asked)
    menu = reader.view.findChild(QMenu)
    menu.actions()[-1].trigger()
    menu.close()
    assert reader.links == ["https://elsewhere.example"]


def test_run_is_offered_once_a_shell_block_has_closed(reader):
    live = reader.begin_reply("```python\nx\n```\n```console\n$ ls -l\ntotal 0\n$ rm -r ./ol")
    assert "Run these commands" not in reader.buttons
    reader.send(TextDelta(live.id, "d\n```"))
    reader.click("Run these commands")
    assert reader.actions == [("run", live.id, "ls -l\nrm -r ./old")]


def test_copying_a_long_code_block_gives_all_of_it(reader):
    code = "".join(f"\tline {n}\n\n" for n in range(400)) + "x" * 7_000
    reader.open(reply(f"```text\n{code}\n```"))
    reader.press(Qt.Key.Key_Home)
    reader.click("Copy code")
    assert reader.clipboard == code


def test_only_the_last_reply_of_a_turn_has_a_footer_and_it_adds_the_turn_up(reader):
    call = ToolCall("1", "read_file", "{}")
    first = reply("Looking.", calls=(call,), model="sol", usage=Usage(1_000, 20, cost=0.1))
    last = reply("**Done**.", model="sol", usage=Usage(1_100, 30, cost=0.15))
    reader.open(Message("user", "Look"), first, Message("tool", call=call), last)
    assert reader.text == "Look\nLooking.\nread_file\nDone.\nsol · $0.25"
    assert "2,150 tokens" in reader.buttons["Try again"].toolTip()
    for name in ("Copy reply", "Read aloud", "Try again"):
        reader.click(name)
    assert reader.clipboard == "**Done**."
    assert reader.actions == [("speak", last.id, "**Done**."), ("retry", last.id, "")]


def test_an_empty_reply_takes_no_space(reader):
    reader.open(Message("user", "One"), Message("user", "Two"))
    where = reader.point("Two")
    reader.open(Message("user", "One"), reply("", state="stopped"), Message("user", "Two"))
    assert reader.point("Two") == where


def test_only_the_actions_on_offer_have_buttons_and_tab_reaches_them_in_order(make_reader):
    reader = make_reader(["rewind"])
    question = Message("user", "Why?")
    reader.open(question, reply("```sh\nls\n```"))
    reader.view.setFocus()
    names = []
    for _ in reader.buttons:
        reader.press(Qt.Key.Key_Tab)
        names.append(QApplication.focusWidget().accessibleName())
        reader.press(Qt.Key.Key_Return)
    assert names == ["Copy message", "Rewind to here, files too", "Copy code", "Copy reply"]
    assert reader.actions == [("rewind", question.id, "Why?")]


def test_reasoning_long_messages_data_and_summaries_are_folded(reader):
    reader.view.resize(820, 1_600)
    long = Message("user", "A line of mine\n" * 30 + "my end", data="<file>\nthe data\n</file>")
    reader.open(Message("summary"), Message("summary", "the gist"), long)
    reader.send(ReasoningDelta(reader.begin_reply("").id, "my thoughts"))
    assert "no longer sees" in reader.text
    for button, hidden in {
        "Earlier messages were summarised": "the gist",
        "Show all": "my end",
        "Show the attached text": "the data",
        "Show reasoning": "my thoughts",
    }.items():
        assert hidden not in reader.text
        reader.click(button)
        assert hidden in reader.text


def test_a_long_chat_opens_at_its_end_and_can_be_travelled(reader):
    messages = numbered(20_000)
    reader.open(*messages)
    assert reader.text.endswith("Message 19999.")
    reader.view.scroll_to(messages[5_000].id)
    assert reader.text.startswith("Message 5000.")
    reader.view.resize(400, 500)
    reader.view.set_zoom(1.5)
    theme.apply(QApplication.instance(), "dark")
    assert reader.text.startswith("Message 5000.")
    bar = reader.view.findChild(QScrollBar)
    bar.triggerAction(QScrollBar.SliderAction.SliderToMinimum)
    assert reader.text.startswith("Message 0.")
    bar.triggerAction(QScrollBar.SliderAction.SliderToMaximum)
    assert reader.text.endswith("Message 19999.")
    reader.press(Qt.Key.Key_Home)
    reader.send(MessageAdded(Message("user", "A new question")))
    assert reader.text.endswith("A new question")


def test_a_huge_reply_is_taken_in_over_several_frames(reader, qtbot):
    reader.open(reply(paragraphs(20_000)))
    qtbot.waitUntil(lambda: "Paragraph 19999." in reader.text)


def test_find_goes_round_in_both_directions_and_opens_folds(reader):
    hidden = reply("Answer.", reasoning="A red fox, second.")
    reader.open(reply("A **Red** fox, first."), *numbered(50), hidden, *numbered(50))
    for backwards, expected in (
        (False, "first"),
        (False, "second"),
        (False, "first"),
        (True, "second"),
    ):
        assert reader.view.find("red fox", backwards)
        assert expected in reader.text
        assert reader.copy().lower() == "red fox"
    assert not reader.view.find("blue fox")


@pytest.mark.parametrize(
    "text",
    [
        "a\x00b \ud83d c",
        "> " * 900 + "c",
        "- " * 900 + "c",
        "[" * 2_500 + "c",
        "|c" * 300 + "\n" + "|-" * 300,
    ],
    ids=["broken characters", "deep quote", "deep list", "brackets", "wide table"],
)
def test_odd_text_is_survived_in_every_role(reader, text):
    for role in ("user", "assistant", "notice"):
        reader.open(Message(role, text), Message("user", "Next"))
        reader.view.grab()
        assert reader.text.endswith("Next")


def test_a_long_table_has_one_heading_and_its_columns_line_up(reader):
    reader.view.resize(820, 2_000)
    rows = "".join(f"| {'wide ' * (n // 25)}r{n} | <{n}> |\n" for n in range(45))
    reader.open(reply(f"| Name | Size |\n|-|-|\n{rows}"))
    assert reader.text.count("Name") == 1
    assert len({reader.point(f"<{n}>").x() for n in range(45)}) == 1


def test_a_line_break_in_a_cell_is_one_unless_it_is_code(reader):
    reader.open(Message("assistant", "| Steps |\n|---|\n| wash<br>dry `<br>` |"))
    assert "wash\ndry <br>" in reader.text


def test_the_last_column_of_a_listing_wraps_within_itself(reader):
    reader.view.resize(480, 600)
    reader.open(Message("notice", f"/one   {'word ' * 20}last\n/two   short"))
    assert reader.point("last").y() > reader.point("/one").y()
    assert reader.point("last").x() >= reader.point("short").x() > reader.point("/two").x()
