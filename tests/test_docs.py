import re
import shlex

import pytest

from desktop_agent import cli
from tests import reference

ROOT = reference.PAGE.parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def links(page):
    """The file and the anchor of each link that stays within the project."""
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        yield (page.parent / target).resolve() if target else page, anchor


def test_the_reference_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "run python -m tests.reference"
    written = reference.resource(reference.SPECS).read_text("utf-8")
    assert written == reference.specs(), "run python -m tests.reference"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("index", ["README.md", "docs/internals/README.md"])
def test_every_page_is_in_its_index(index):
    folder = ROOT / ("docs" if index == "README.md" else "docs/internals")
    listed = {ROOT / index, *(path for path, _ in links(ROOT / index))}
    assert not set(folder.glob("*.md")) - listed


def test_every_picture_is_shown():
    shown = {path for page in PAGES for path, _ in links(page)}
    assert not set(ROOT.glob("assets/*")) - shown


def test_the_pages_that_the_code_names_exist():
    patterns = ("run*", "desktop_agent/**/*.py", "resources/commands/**/*.toml", "packaging/*.py")
    sources = [path.read_text("utf-8") for pattern in patterns for path in ROOT.glob(pattern)]
    named = set(re.findall(r"\bdocs/[\w/-]+\.md", "\n".join(sources)))
    assert named and not {name for name in named if not (ROOT / name).exists()}


def test_the_manuals_command_lines_parse():
    manual = "\n".join(page.read_text("utf-8") for page in sorted(ROOT.glob("docs/*.md")))
    examples = re.findall(r"^(?:make .*\| )?desktop-agent (.*)", manual, re.M)
    assert examples
    for example in examples:
        cli.command_parser()[0].parse_args(shlex.split(example, comments=True))
