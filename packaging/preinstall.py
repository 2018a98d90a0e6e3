"""Install the document libraries beside the app, so that they need no network on first use.

Run it with the app's Python. A folder may be named in place of the usual one.
"""

import asyncio
import filecmp
import shutil
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.documents.making.libraries import DOCUMENTS
from desktop_agent.system.libraries import SHIPPED


def share(folder, packages):
    """Keep one copy of the files that the app's own packages have too, as lxml's and Pillow's."""
    for file in list(folder.rglob("*")):
        twin, link = packages / file.relative_to(folder), file.with_name(".link")
        with suppress(OSError):  # it has no twin, or the disk has no hard links
            if not file.samefile(twin) and filecmp.cmp(file, twin, shallow=False):
                link.hardlink_to(twin.resolve())
                link.replace(file)


def main():
    folder = Path(sys.argv[1] if sys.argv[1:] else SHIPPED, DOCUMENTS.folder_name).absolute()
    folder.parent.mkdir(parents=True, exist_ok=True)  # for every user of this installation
    try:
        asyncio.run(DOCUMENTS.install(folder))
    except Problem as problem:
        sys.exit(f"{problem} They will be installed on first use.")
    for other in folder.parent.glob(f"{DOCUMENTS.name}-*"):
        if other != folder:
            shutil.rmtree(other)
    share(folder, folder.parents[1] if sys.argv[1:] else Path(sysconfig.get_path("platlib")))


if __name__ == "__main__":
    main()
