"""Delete the parts of libraries that Desktop Agent never loads, from the Python that runs this.

Only for an environment that is the app's alone: another program may need them.
"""

import sys
import sysconfig
from fnmatch import fnmatch
from pathlib import Path

_QT = (
    *("qml", "quick", "labs", "lottie", "virtualkeyboard", "designer", "uitools", "help", "sql"),
    *("assistant", "linguist", "lupdate", "lrelease", "translations/", "metatypes/", "qpdf"),
    *("compositor", "eglfs", "linuxfb", "vkkhrdisplay", "qvnc", "plugins/generic/", "qtopengl"),
    *("include/", "typesystems/", "libexec/"),
)
_UNUSED = (
    *(f"pyside6/*{part}*" for part in _QT),
    "*libonnxruntime.*",  # for C programs; the Python module holds its own copy
    "onnxruntime/transformers/*",
    *("onnxruntime/quantization/*", "onnxruntime/tools/*"),  # for making models
    "numpy/*tests/*",
    *("numpy/f2py/*", "numpy/*.a", "numpy/*.h"),  # for compiling extensions
    "aiohttp/_websocket/reader_c.*",  # no WebSocket is opened, and it has a twin in Python
)


def unused(path):
    """`path` is relative to site-packages. Type stubs and Qt's own Python files stay."""
    path = path.replace("\\", "/").lower()
    if path.startswith("pyside6/") and path.endswith((".pyi", ".py")):
        return False
    return any(fnmatch(path, pattern) for pattern in _UNUSED)


def main():
    if sys.prefix == sys.base_prefix:
        sys.exit("Run this with the Python of Desktop Agent's own virtual environment.")
    packages = Path(sysconfig.get_path("platlib"))
    for package in ("PySide6", "onnxruntime", "numpy", "aiohttp"):
        for file in list((packages / package).rglob("*")):
            if not file.is_dir() and unused(str(file.relative_to(packages))):
                file.unlink()


if __name__ == "__main__":
    main()
