"""Who may use a file, apart from what it inherits from its folder, as SDDL text."""

import ctypes
import re
import sys
from ctypes import byref, c_void_p

assert sys.platform == "win32"

_security, _kernel = ctypes.WinDLL("advapi32"), ctypes.WinDLL("kernel32")
_FILE, _REVISION = 1, 1
_LIST, _PROTECTED, _UNPROTECTED = 0x4, 0x80000000, 0x20000000
_INHERITED = re.compile(r"\(\w+;(?:\w\w)*?ID\w*;[^()]*\)")


def read(path: str) -> str:
    """Empty if it only inherits, or the drive has no such lists."""
    whole, text = c_void_p(), ctypes.c_wchar_p()
    if _security.GetNamedSecurityInfoW(path, _FILE, _LIST, None, None, None, None, byref(whole)):
        return ""
    convert = _security.ConvertSecurityDescriptorToStringSecurityDescriptorW
    convert(whole, _REVISION, _LIST, byref(text), None)
    flags, bracket, entries = _INHERITED.sub("", text.value or "").partition("(")
    _kernel.LocalFree(text)
    _kernel.LocalFree(whole)
    return f"D:{'P' * flags.startswith('D:P')}({entries}" if bracket else ""


def write(path: str, text: str) -> None:
    """Raises `OSError`."""
    whole, entries, flag = c_void_p(), c_void_p(), ctypes.c_int()
    convert = _security.ConvertStringSecurityDescriptorToSecurityDescriptorW
    if not convert(text, _REVISION, byref(whole), None):
        raise OSError(f"{text} is no access list")
    _security.GetSecurityDescriptorDacl(whole, byref(flag), byref(entries), byref(flag))
    which = ctypes.c_uint32(_LIST | (_PROTECTED if text.startswith("D:P") else _UNPROTECTED))
    failure = _security.SetNamedSecurityInfoW(path, _FILE, which, None, None, entries, None)
    _kernel.LocalFree(whole)
    if failure:
        raise ctypes.WinError(failure)
