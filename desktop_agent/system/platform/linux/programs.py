"""Finds the programs that a sandbox is made with."""

import shutil
import sys
from functools import cache


@cache
def system_program(name: str) -> str:
    """Its path, or "". PATH is not searched, since it may lead into a workspace."""
    # First, the Debian package's copy of bwrap, which has an AppArmor profile: packaging/deb.
    folders = f"{sys.prefix}/libexec:/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin"
    return shutil.which(name, path=folders) or ""
