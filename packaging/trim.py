"""Delete the parts of libraries that Desktop Agent never loads, from the Python that runs this.

Only for an environment that is the app's alone: another program may need them.
"""

import sys
from fnmatch import fnmatch
from importlib.metadata import files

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
    "numpy/*tests/*",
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
    for package in ("PySide6-Essentials", "onnxruntime", "numpy"):
        for file in files(package):
            if unused(str(file)):
                file.locate().unlink(missing_ok=True)


if __name__ == "__main__":
    main()
