"""All that differs between operating systems. Other code uses `host`, and never asks which it is.

`base.Host` is the interface. `posix` holds what `linux` and `macos` share.
"""

import platform
import sys

from desktop_agent.system.platform.base import Host

if sys.platform == "linux":
    from desktop_agent.system.platform.linux.host import Linux as _Current
elif sys.platform == "darwin":
    from desktop_agent.system.platform.macos.host import MacOS as _Current
elif sys.platform == "win32":
    from desktop_agent.system.platform.windows.host import Windows as _Current
else:
    from desktop_agent.system.platform.posix.host import Posix as _Current

host: Host = _Current()


def skip_processor_lookup() -> None:
    """Keep `platform.platform()` from running `uname`, which would inherit any exported key."""
    vars(platform.uname()).setdefault("processor", "")
