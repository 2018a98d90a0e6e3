"""A model without tool calls, at work in the real app."""

import json
import os
import zipfile

import docx
import openpyxl
import pytest

from desktop_agent.models.constrained.editing import LONGEST_REWRITE
from tests.support.chat import YES, sent
from tests.support.systems import set_home

DELETED, KEPT = '{"wants": "deleted"}', '{"wants": "kept"}'
EDIT = json.dumps({"edit_file": {"path": "a.py"}})
TABLE = "Name,City,Phone\nAnya,Leeds,0101\nBill,York,0102\nCara,Leeds,\n"


def form(name, given):
    return json.dumps({name: given})


def run(command):
    return form("run_command", command)


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def files(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def allowed(request):
    return request["response_format"]["json_schema"]["schema"]


@pytest.fixture(autouse=True)
def small(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.pages["/v1/models"] = {"data": [{"id": "mock", "supported_parameters": ["seed"]}]}


@pytest.fixture
def sandboxed(app):
    if obstacle := app.services.sandbox.probe():
        pytest.skip(obstacle)


async def test_changes_are_reported_from_the_record_and_not_by_the_model(person, server):
    server.script(run("touch 'a`b' f{1..9}"))
    await person.say("Make some files", YES)
    assert "- created `` a`b ``\n- created `f1`" in person.last.text
    assert person.last.text.endswith("- and 2 more")


async def test_a_command_without_effect_is_not_called_a_success(person, server):
    server.script(run("true"), run("echo a"), "I have deleted them.")
    await person.say("Delete the logs", YES)
    assert "no file in the workspace changed" in person.last.text
    await person.say("Delete the logs", YES)
    assert person.last.text.endswith("*No file in the workspace changed.*")


@pytest.mark.parametrize("first", [run("mkdir a/b"), run("rm -f nothing"), '{"run_comm'])
async def test_a_plan_that_would_not_work_is_never_shown(person, server, folder, sandboxed, first):
    server.script(first, run("mkdir -p a/b"))
    await person.say("Make a/b", YES)
    assert (folder / "a/b").is_dir()
    assert len(person.results) == len(person.approvals) == 1


async def test_after_three_tries_it_says_that_nothing_has_changed(person, server, sandboxed):
    server.script(*(run(f"mkdir a/{name}") for name in "bcd"))
    await person.say("Make a folder")
    assert not person.results
    assert "nothing has changed" in person.last.text
    assert "No such file" in sent(server.requests[1])


@pytest.mark.parametrize(
    "wrong",
    [
        run("rm -rf ./Inbox"),
        form("delete", {"path": "Inbox/"}),
        form("delete", {"from": "Inbox/", "files": "*"}),
    ],
)
async def test_a_deletion_that_was_not_asked_for_is_never_shown(person, server, folder, wrong):
    fill(folder, "Inbox/a.pdf", "Inbox/b.jpg")
    server.script(wrong, KEPT, form("tidy", {"folder": "Inbox/", "by": "kind"}))
    await person.say("Tidy my Inbox", YES)
    assert files(folder) == {"Inbox/Documents/a.pdf", "Inbox/Pictures/b.jpg"}
    names = {option["required"][1] for option in allowed(server.requests[-1])["anyOf"]}
    assert not names & {"chat", *json.loads(wrong)}


@pytest.mark.parametrize(("said", "left"), [("yes", set()), ("no", {"In/b.tmp"})])
async def test_subfolders_are_entered_only_if_asked_for(person, server, folder, said, left):
    fill(folder, "a.tmp", "In/b.tmp")
    deep = form("delete", {"from": "./", "files": "*.tmp", "subfolders": True})
    server.script(deep, form("answer", said), DELETED)
    await person.say("Delete the tmp files", YES)
    assert files(folder) == left


@pytest.mark.parametrize(
    ("pattern", "gone"),
    [
        ("notes", {"note 1.md", "my notes.md"}),
        ("notes*", {"note 1.md"}),
        (".txt", {"notebook.txt"}),
    ],
)
async def test_a_word_picks_only_the_names_that_hold_it(person, server, folder, pattern, gone):
    fill(folder, *(names := {"note 1.md", "my notes.md", "notebook.txt"}))
    server.script(form("delete", {"from": "./", "files": pattern}), DELETED)
    await person.say("Delete the notes", YES)
    assert files(folder) == names - gone


@pytest.mark.parametrize(
    ("said", "gone"),
    [
        ("pdf", {"a.PDF"}),
        ("PDFs", {"a.PDF"}),
        ("PDF files", {"a.PDF"}),
        ("Word documents", {"b.docx", "c.doc"}),
        ("xls", {"d.xls"}),
        ("pages", {"pdf pages.txt"}),
    ],
)
async def test_a_type_as_people_say_it_picks_files_of_that_type(person, server, folder, said, gone):
    fill(folder, *(names := {"a.PDF", "b.docx", "c.doc", "d.xls", "pdf pages.txt"}))
    server.script(form("delete", {"from": "./", "files": said}), DELETED)
    await person.say(f"Delete the {said}", YES)
    assert files(folder) == names - gone


@pytest.mark.parametrize(
    ("wish", "shown"),
    [
        ("Put the JPGs into a Trips folder", False),
        ("Put the jpg files into Trips", False),
        ("Put trip.jpg with the other JPGs", True),
        ("Copy the trip JPG", True),
    ],
)
async def test_one_file_is_not_suggested_for_many_of_its_type(person, server, folder, wish, shown):
    fill(folder, "trip.jpg", "cat.jpg")
    server.script(form("move", {"from": "./", "files": "*.jpg", "to": "Trips"}))
    await person.say(wish, YES)
    paths = server.requests[0]["messages"][-1]["content"].partition("Paths:")[2]
    assert ("trip.jpg" in paths) == shown


@pytest.mark.parametrize(("which", "left"), [("*.pdf", {"b.jpg"}), ("*", set())])
async def test_a_whole_folder_is_taken_only_on_second_thought(person, server, folder, which, left):
    fill(folder, *(names := {"a.pdf", "b.jpg"}))
    whole, some = {"path": "./", "to": "Out"}, {"from": "./", "files": which, "to": "Out"}
    server.script(form("move", whole), form("move", some))
    await person.say("Put those into Out", YES)
    assert files(folder) == left | {f"Out/{name}" for name in names - left}
    (only,) = allowed(server.requests[1])["anyOf"]
    assert only["properties"]["move"]["required"] == ["from", "files", "to"]


@pytest.mark.parametrize("spared", ["docs", "css", "photos"])
async def test_a_folder_named_like_a_type_is_spared_and_found(person, server, folder, spared):
    fill(folder, "a.tmp", f"{spared}/b.tmp")
    which = {"from": "./", "files": "*.tmp", "except": spared, "subfolders": True}
    server.script(form("delete", which), form("answer", "yes"), DELETED)
    await person.say(f"Delete the tmp files everywhere but in {spared}", YES)
    assert files(folder) == {f"{spared}/b.tmp"}
    if spared != "photos":  # which is a kind, and finds pictures
        server.script(form("find_files", {"in": "./", "files": spared, "show": "all"}))
        await person.say(f"Where is the {spared} folder?")
        assert person.last.text.startswith("1 folder") and f"{spared}/`" in person.last.text


async def test_choosing_a_plan_is_paid_for_but_does_not_fill_the_conversation(person, server):
    server.script(form("make_folders", ["Out"]))
    await person.say("Make a folder Out", YES)
    assert 0 < person.chat.meter.context < 200 < person.chat.meter.spent.input


@pytest.mark.parametrize("fragment", ["*2*", "2"])
async def test_a_letter_or_two_picks_nothing_to_delete(person, server, folder, fragment):
    fill(folder, *(names := {"a (2).txt", "tax 2025.txt"}))
    server.script(*[form("delete", {"from": "./", "files": fragment})] * 3)
    await person.say("Delete the copies with (2) in their names")
    assert files(folder) == names
    assert "Too many names hold 2" in person.last.text


@pytest.mark.parametrize(("wish", "to"), [("Unzip a.zip to Site", True), ("Unzip a.zip", False)])
async def test_an_archive_goes_to_no_folder_that_was_made_up(person, server, folder, wish, to):
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr("b.txt", "b")
    server.script(form("extract", {"path": "a.zip", "to": "Site"}))
    await person.say(wish, YES)
    assert list(folder.rglob("b.txt"))
    assert (folder / "Site").exists() == to


async def test_a_second_try_may_not_widen_the_persons_pattern(person, server, folder):
    fill(folder, "a.jpg")
    tries = (form("move", {"from": "./", "files": each, "to": "x/"}) for each in ("*.pdf", "*"))
    server.script(*tries)
    await person.say("Put the PDFs in x")
    assert files(folder) == {"a.jpg"}
    assert "No file in ./ fits" in person.last.text


async def test_no_other_file_stands_in_for_a_missing_one(person, server, folder):
    fill(folder, "a.txt")
    server.script(form("delete", {"path": "gone.txt"}))
    await person.say("Delete gone.txt")
    assert allowed(server.requests[0])["$defs"]["meant"]["enum"] == ["./", "gone.txt"]
    assert "gone.txt does not exist" in person.last.text


@pytest.mark.parametrize(
    ("wish", "chosen", "after"),
    [
        ("PDFs to Papers", {"move": {"from": "In/", "files": "*.pdf", "to": "~/Papers/"}},
         {"In/Papers/a b.pdf", "In/c.jpg", "In/d.png"}),
        ("Kopiere c.jpg nach x", {"copy": {"path": "In/c.jpg", "to": "In/x"}},
         {"In/a b.pdf", "In/c.jpg", "In/d.png", "In/x/c.jpg"}),
        ("Call c.jpg cat", {"rename": {"path": "In/c.jpg", "name": "cat"}},
         {"In/a b.pdf", "In/cat.jpg", "In/d.png"}),
        ("Number them", {"rename_files": {"from": "In/", "files": "pictures", "name": "Pic {n}"}},
         {"In/a b.pdf", "In/Pic 1.jpg", "In/Pic 2.png"}),
        ("No spaces", {"rename_files": {"from": "In/", "files": "*", "replace": " ", "with": "_"}},
         {"In/a_b.pdf", "In/c.jpg", "In/d.png"}),
        ("Mark them", {"rename_files": {"from": "In/", "files": "pictures", "add_after": "_ok"}},
         {"In/a b.pdf", "In/c_ok.jpg", "In/d_ok.png"}),
        ("Drop the a", {"rename_files": {"from": "In/", "files": "*.pdf", "remove": "a"}},
         {"In/b.pdf", "In/c.jpg", "In/d.png"}),
        ("Capitals", {"rename_files": {"from": "In/", "files": "*", "letters": "upper"}},
         {"In/A B.pdf", "In/C.jpg", "In/D.png"}),
        ("Call c.jpg maleta", {"rename": {"path": "In/c.jpg", "name": "malta.jpg"}},
         {"In/a b.pdf", "In/maleta.jpg", "In/d.png"}),
        ("Copy c.jpg to Vacanze", {"copy": {"path": "In/c.jpg", "to": "In/Vcanze"}},
         {"In/a b.pdf", "In/c.jpg", "In/d.png", "In/Vacanze/c.jpg"}),
        ("By png and jpg", {"tidy": {"folder": "In/", "by": ["png", "jpg"]}},
         {"In/a b.pdf", "In/jpg/c.jpg", "In/png/d.png"}),
        ("New to x", {"move": {"from": "In/", "files": "*", "to": "x", "year": "this year"}},
         {"In/x/a b.pdf", "In/x/c.jpg", "In/d.png"}),
        ("Copy jpgs to x", {"copy": {"from": "In/", "files": "*.jpg", "to": "In/x/"},
                            "then": {"copy": {"from": "In/x/", "files": "*", "to": "In/x/"}}},
         {"In/a b.pdf", "In/c.jpg", "In/d.png", "In/x/c.jpg"}),
        ("Delete all but c", {"delete": {"from": "In/", "files": "*", "except": "c.jpg"}},
         {"In/c.jpg"}),
        ("Old ones", {"move": {"from": "In/", "files": "*", "to": "Old", "older_than_days": 9}},
         {"In/a b.pdf", "In/c.jpg", "In/Old/d.png"}),
        ("jpg to j, png to p", {"move": {"from": "In/", "files": "*.jpg", "to": "j"},
                                "then": {"move": {"from": "In/", "files": "*.png", "to": "p"}}},
         {"In/a b.pdf", "In/j/c.jpg", "In/p/d.png"}),
    ],
)  # fmt: skip
async def test_a_form_is_carried_out_after_one_question(
    person, server, folder, wish, chosen, after
):
    fill(folder, "In/a b.pdf", "In/c.jpg", "In/d.png")
    os.utime(folder / "In/d.png", (2e5, 2e5))
    server.script(json.dumps(chosen), *[DELETED] * ("delete" in chosen))
    await person.say(wish, YES)
    assert files(folder) == after


async def test_what_was_found_can_be_acted_on_next(person, server, folder):
    fill(folder, "deep/er/Tax_return.pdf", "other.pdf")
    found = form("find_files", {"in": "./", "files": "tax return", "show": "all"})
    server.script(found, form("zip", {"path": "deep/er/Tax_return.pdf", "to": "tax"}))
    await person.say("Where is my tax return?")
    assert "deep/er/Tax_return.pdf` (1 kB" in person.last.text
    await person.say("Zip it", YES)
    assert any(
        p.endswith("Tax_return.pdf") for p in allowed(server.requests[1])["$defs"]["meant"]["enum"]
    )
    with zipfile.ZipFile(folder / "deep/er/tax.zip") as archive:
        assert archive.namelist() == ["Tax_return.pdf"]


async def test_a_table_is_queried_and_a_failed_query_mended(person, server, folder):
    (folder / "a.csv").write_text(TABLE)
    queries = ("SELECT nope FROM data", "SELECT Name FROM data WHERE City = 'York'")
    server.script(form("read_file", "a.csv"), *(form("sql", sql) for sql in queries))
    await person.say("Who in a.csv lives in York?")
    assert person.last.text == "| Name |\n| - |\n| Bill |"
    assert '"chat"' not in json.dumps(allowed(server.requests[0]))


@pytest.mark.parametrize(
    "chosen", [form("export_rows", {"path": "a.csv", "to": "b.csv"}), form("query_table", "a.csv")]
)
async def test_rows_are_saved_as_they_were(person, server, folder, chosen):
    (folder / "a.csv").write_text(TABLE)
    query = form("sql", "SELECT * FROM data WHERE City = 'Leeds'")
    server.script(chosen, query)
    await person.say("Save those from Leeds in a.csv as b.csv", YES)
    assert (folder / "b.csv").read_text() == TABLE.replace("Bill,York,0102\n", "")


async def test_a_server_hears_no_name_from_a_folder_that_was_not_granted(
    person, server, tmp_path, monkeypatch
):
    set_home(monkeypatch, home := tmp_path / "person")
    fill(home, "Downloads/tax return 4711.pdf")
    server.script('{"chat": true}', "No idea.")
    await person.say("Is my tax return in Downloads?")
    assert "~/Downloads/" in server.requests[0]["messages"][-1]["content"]
    assert "4711" not in str(server.requests)


async def test_a_file_is_read_before_it_is_rewritten(person, server, folder):
    (folder / "a.py").write_bytes(b"x = 1\r\nprint(x\r\n")
    server.script(EDIT, "Here:\n```python\nx = 1\nprint(x)\n```")
    await person.say("Fix a.py", YES)
    assert "print(x" in sent(server.requests[1])
    assert (folder / "a.py").read_bytes() == b"x = 1\r\nprint(x)\r\n"
    assert "modified `a.py`" in person.last.text


async def test_a_write_over_a_file_becomes_an_edit_that_loses_no_line(person, server, folder):
    (folder / "a.txt").write_text("mine\nours\n")
    write = form("write_file", {"path": "a.txt", "content": "hello\n"})
    server.script(write, "```\nhello\n```", KEPT, "```\nmine\nours\nhello\n```")
    await person.say("Write hello in a.txt", YES)
    assert (folder / "a.txt").read_text() == "mine\nours\nhello\n"


async def test_of_a_long_file_one_line_is_changed(person, server, folder):
    (folder / "a.py").write_text("# filler\n" * (LONGEST_REWRITE // 5) + "port = 1\n")
    server.script(EDIT, json.dumps({"old": "port = 1", "new": "port = 80"}))
    await person.say("Set the port to 80 in a.py", YES)
    assert (folder / "a.py").read_text().endswith("# filler\nport = 80\n")
    assert "filler" not in sent(server.requests[1])


@pytest.mark.parametrize("ending", ["\\\n", "\\\\;", '"', "+"])
async def test_the_end_of_an_exec_that_json_has_garbled_is_mended(person, server, folder, ending):
    (folder / "a.tmp").touch()
    server.script(run(f"find . -name '*.tmp' -exec gzip {{}} {ending}"))
    await person.say("Squeeze a.tmp", YES)
    assert files(folder) == {"a.tmp.gz"}


async def test_a_year_comes_from_the_request(person, server):
    server.script('{"chat": true}', "Yes.")
    await person.say("Was 2019 before 20245?")
    assert allowed(server.requests[0])["$defs"]["year"]["enum"] == [2019, "this year", "last year"]


async def test_a_name_in_capitals_is_found_though_it_is_short(person, server, folder):
    fill(folder, "Work/CV final 2025.docx", "Work/my notes.txt")
    server.script('{"chat": true}', "Yes.")
    await person.say("is my cv any good")
    assert server.requests[0]["messages"][-1]["content"].endswith("./, Work/CV final 2025.docx")


async def test_no_rename_leaves_only_an_extension(person, server, folder):
    fill(folder, "a.pdf")
    server.script(*[form("rename_files", {"from": "./", "files": "*", "name": ""})] * 3)
    await person.say("Shorten the names")
    assert files(folder) == {"a.pdf"}
    assert "without a proper name" in person.last.text


async def test_files_are_taken_out_of_subfolders(person, server, folder):
    fill(folder, "a.txt", "x/b.txt", "x/y/a.txt")
    up = form("move", {"from": "./", "files": "*", "to": "./", "subfolders": True})
    server.script(up, form("answer", "yes"))
    await person.say("Flatten it", YES)
    assert files(folder) == {"a.txt", "a (2).txt", "b.txt"}
    assert (folder / "a.txt").read_text() == "a.txt"


async def test_duplicates_are_told_by_content_and_one_of_each_stays(person, server, folder):
    texts = {"a (1).txt": "one", "a.txt": "one", "b.txt": "two", "c.txt": "", "d.txt": ""}
    for name, text in texts.items():
        (folder / name).write_text(text)
    which = {"files": "*", "duplicates": True}
    server.script(form("find_files", {"in": "./", "show": "all", **which}), form("answer", "yes"))
    await person.say("Any duplicates?")
    assert person.last.text.startswith("1 duplicate in")
    assert person.last.text.endswith("the same as a.txt)")
    server.script(form("delete", {"from": "./", **which, "files": "*(1)*, a.txt"}), DELETED)
    await person.say("Delete the duplicates", YES)
    assert files(folder) == texts.keys() - {"a (1).txt"}


async def test_only_a_folder_with_nothing_in_it_is_empty(person, server, folder):
    fill(folder, "empty folders.txt", "Full/a.txt", "Hidden/.keep")
    (folder / "Bare").mkdir()
    server.script(form("delete", {"from": "./", "files": "empty folders"}), DELETED)
    await person.say("Delete the empty folders", YES)
    assert {path.name for path in folder.iterdir()} == {"empty folders.txt", "Full", "Hidden"}


async def test_a_ranking_has_its_runners_up_and_the_total(person, server, folder):
    for size in range(1, 8):
        (folder / f"{size}.bin").write_bytes(bytes(size * 1000))
    server.script(form("find_files", {"in": "./", "files": "*", "show": "largest"}))
    await person.say("What is big?")
    heading, _, *lines = person.last.text.split("\n")
    assert heading.endswith("28 kB in all, largest first; the first 5:")
    assert [line.partition(".bin")[0][-1] for line in lines] == [*"76543"]


async def test_an_archive_is_listed_and_stays_packed(person, server, folder):
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr("in/b.txt", "b")
    server.script(form("list_archive", {"path": "a.zip"}))
    await person.say("What is in a.zip?")
    assert person.last.text == "1 file in a.zip:\n\n- `in/b.txt` (1 kB)"
    assert files(folder) == {"a.zip"}


async def test_a_new_row_has_the_separator_of_its_file(person, server, folder):
    (folder / "a.csv").write_text("Day;Note\nMon;a\n")
    added = form("rows", [{"Day": "Tue", "Note": "b; c"}])
    server.script(form("append_file", {"path": "a.csv", "content": "Tue, b; c"}), added)
    await person.say("Add Tue to a.csv with b; c", YES)
    assert (folder / "a.csv").read_text() == 'Day;Note\nMon;a\nTue;"b; c"\n'


async def test_a_new_row_of_a_workbook_has_numbers_and_no_formula(person, server, folder):
    (book := openpyxl.Workbook()).active.append(["Note", "Phone", "Cost"])
    book.save(folder / "a.xlsx")
    added = form("rows", [{"Note": "=1+1", "Phone": "0101", "Cost": "2.5"}])
    server.script(form("append_file", {"path": "a.xlsx", "content": ""}), added)
    await person.say("Add a row to a.xlsx", YES)
    row = openpyxl.load_workbook(folder / "a.xlsx").active[2]
    assert [(c.value, c.data_type) for c in row] == [("=1+1", "s"), ("0101", "s"), (2.5, "n")]


@pytest.mark.parametrize(
    "after",
    [
        ["Party", "It is on Sunday.", "Bring a hat."],
        ["Party", "Bring a hat."],
        ["Party", "It is on Monday.", "At four.", "Bring a hat.", "Bye."],
        ["Hello", "Party", "It is on Monday.", "Bring a hat."],
    ],
)
async def test_a_word_file_is_edited_by_paragraph(person, server, folder, after):
    document = docx.Document()
    document.add_heading("Party")
    document.add_paragraph("It is on Monday.")
    document.add_paragraph().add_run("Bring a hat.").bold = True
    document.save(folder / "a.docx")
    written = "\n".join(after).replace("Party", "# Party")
    server.script(form("edit_file", {"path": "a.docx"}), f"```\n{written}\n```", DELETED)
    await person.say("Change a.docx", YES)
    paragraphs = docx.Document(folder / "a.docx").paragraphs
    assert [each.text for each in paragraphs] == after
    assert paragraphs[after.index("Bring a hat.")].runs[0].bold


async def test_an_answer_names_the_file_that_it_is_from(person, server, folder):
    fill(folder, "Trips/pass.txt")
    server.script(form("read_file", "Trips/pass.txt"), "Gate 4.")
    await person.say("Which gate is on my pass?")
    assert person.last.text == "Gate 4.\n\nFrom `Trips/pass.txt`."


async def test_a_tool_that_does_not_fit_the_stated_intent_is_chosen_again(person, server, folder):
    fill(folder, "a.txt")
    slip = json.dumps({"intent": "copy one file", "read_file": "a.txt"})
    server.script(slip, form("copy", {"path": "a.txt", "to": "b.txt"}))
    await person.say("Copy a.txt to b.txt", YES)
    assert [each["required"][1] for each in allowed(server.requests[1])["anyOf"]] == ["copy"]
    assert files(folder) == {"a.txt", "b.txt"}


async def test_one_of_two_alike_is_taken_only_on_second_thought(person, server, folder):
    fill(folder, "Screenshot 11.png", "Screenshot 12.png", "cat.png")
    one, both = {"path": "Screenshot 11.png"}, {"from": "./", "files": "Screenshot*"}
    server.script(form("delete", one), form("delete", both), DELETED)
    await person.say("Delete the screenshots", YES)
    assert files(folder) == {"cat.png"}


async def test_a_script_that_would_do_the_edit_never_takes_the_files_place(person, server, folder):
    (folder / "a.py").write_text("pear\napple\n")
    script = "```\nlines = open(path).readlines()\nlines.sort()\nprint(lines)\n```"
    server.script(EDIT, script, "```\napple\npear\n```")
    await person.say("Sort a.py", YES)
    assert (folder / "a.py").read_text() == "apple\npear\n"


async def test_no_other_tool_stands_in_for_a_deletion_that_was_ruled_out(person, server, folder):
    fill(folder, "In/a.txt")
    instead = json.dumps({"intent": "delete some files", "edit_file": {"path": "In/a.txt"}})
    server.script(form("delete", {"from": "In/", "files": "*"}), KEPT, instead)
    await person.say("See to In")
    assert not person.results
    assert "nothing has changed" in person.last.text
