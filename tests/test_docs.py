import re

import pytest

from tests import reference

ROOT = reference.PAGE.parents[1]


def test_the_reference_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "run python -m tests.reference"
    written = reference.resource(reference.SPECS).read_text("utf-8")
    assert written == reference.specs(), "run python -m tests.reference"


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
