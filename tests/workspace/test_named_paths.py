import pytest

from desktop_agent.core.workspace import Workspace
from desktop_agent.workspace.named_paths import named_paths
from tests.support.systems import set_home

FILES = (
    *("Desktop/To Do.txt", "Desktop/draft.docx", "Desktop/old draft.docx", "Downloads/契约.pdf"),
    *("Documents/Reçus/résumé 2019.pdf", "Documents/.hidden/budget.txt", "Documents/id_rsa"),
    *(f"Pictures/Scans/Screenshot {n}.png" for n in range(3)),
)


@pytest.mark.parametrize(
    ("wish", "shown"),
    [
        ("my todo list", ["~/Desktop/To Do.txt"]),
        ("open old draft.docx", ["~/Desktop/old draft.docx"]),
        ("打开契约.pdf", ["~/Downloads/契约.pdf"]),
        ("the resume in recus", ["~/Documents/Reçus/", "~/Documents/Reçus/résumé 2019.pdf"]),
        ("что на рабочем столе", ["~/Desktop/"]),
        ("all my screenshots", ["~/Pictures/Scans/"]),
        ("budget.txt and id_rsa", []),
    ],
)
def test_a_request_leads_to_real_paths(tmp_path, monkeypatch, wish, shown):
    set_home(monkeypatch, home := tmp_path.resolve() / "person")
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    for name in FILES:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).touch()
    workspace = Workspace((home / "Documents/Desktop Agent",))
    assert list(named_paths(wish, workspace, (), usual_too=True).shown) == shown
    assert set(named_paths(wish, workspace, (), usual_too=False).named) <= {"~/Desktop/"}
