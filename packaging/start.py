"""The frozen build's entry. It also stands in for Python, to run the app's child processes."""

import os
import runpy
import sys

from desktop_agent.system.environment import forget_bundle

# The loader has read them by now, and Tesseract, espeak-ng or a browser must not inherit them.
forget_bundle(os.environ)

match sys.argv[1:]:
    case ["-P", "-m", module, *_] if module.startswith("desktop_agent."):
        del sys.argv[1:4]
    case _:
        module = "desktop_agent.__main__"
runpy.run_module(module, run_name="__main__", alter_sys=True)
