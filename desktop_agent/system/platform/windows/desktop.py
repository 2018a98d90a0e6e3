"""The `Desktop` of Windows. Only the chosen keys are registered, so no other typing is seen."""

import asyncio
import ctypes
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from ctypes import wintypes
from pathlib import PureWindowsPath

import psutil

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform.desktop import (
    Box,
    Desktop,
    KeyCallback,
    KeyCombination,
    Program,
    Shortcut,
)

assert sys.platform == "win32"

_user, _dwm = ctypes.WinDLL("user32"), ctypes.WinDLL("dwmapi")
_user.GetForegroundWindow.restype = wintypes.HWND
_EachWindow = ctypes.WINFUNCTYPE(wintypes.BOOL, wintypes.HWND, wintypes.LPARAM)

_MODIFIERS = {"ALT": 1, "CTRL": 2, "SHIFT": 4, "LOGO": 8}
_NO_REPEAT = 0x4000
_NAMED_KEYS = {"space": 0x20, "Return": 0x0D, "Pause": 0x13}
_NAMED_KEYS |= {f"F{number}": 0x6F + number for number in range(1, 25)}
_SHIFT, _CONTROL, _ALT, _INSERT, _LEFT_LOGO, _RIGHT_LOGO = 0x10, 0x11, 0x12, 0x2D, 0x5B, 0x5C
_EXTENDED, _UP = 1, 2
_WM_QUIT, _WM_HOTKEY = 0x12, 0x312
_FRAME_BOUNDS, _CLOAKED = 9, 14  # attributes of the window manager
_SCENERY = {"Progman", "WorkerW", "Shell_TrayWnd", "Shell_SecondaryTrayWnd"}
_TERMINALS = {"ConsoleWindowClass", "CASCADIA_HOSTING_WINDOW_CLASS", "mintty", "PuTTY"}


class WindowsDesktop(Desktop):
    async def listen(self, wanted: Mapping[str, KeyCombination], pressed: KeyCallback) -> None:
        loop, heard = asyncio.get_running_loop(), asyncio.Queue[str | Problem]()

        def report(news: str | Problem) -> None:
            loop.call_soon_threadsafe(heard.put_nowait, news)

        ready = threading.Event()
        thread = threading.Thread(target=_hear, args=(wanted, report, ready), daemon=True)
        thread.start()
        try:
            while isinstance(name := await heard.get(), str):
                pressed(name, True)
                # Windows reports only the press.
                while _is_down(_key_code(wanted[name])):  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
                pressed(name, False)
            raise name
        finally:
            ready.wait()
            _user.PostThreadMessageW(thread.native_id, _WM_QUIT, 0, 0)
            thread.join()

    async def front(self) -> Program | None:
        window = _user.GetForegroundWindow()
        if not window or (kind := _class_of(window)) in _SCENERY:
            return None
        process, name = wintypes.DWORD(), ""
        _user.GetWindowThreadProcessId(wintypes.HWND(window), ctypes.byref(process))
        with suppress(psutil.Error, OSError):
            name = PureWindowsPath(psutil.Process(process.value).name()).stem
        return Program(window, name, kind in _TERMINALS)

    async def activate(self, window: int) -> None:
        _user.SetForegroundWindow(wintypes.HWND(window))

    async def press(self, shortcut: Shortcut, program: Program) -> None:
        if shortcut is Shortcut.COPY:
            keys = (_CONTROL, _INSERT)
        else:
            keys = (_SHIFT, _INSERT) if program.is_terminal else (_CONTROL, ord("V"))
        for flags, order in ((0, keys), (_UP, keys[::-1])):
            for key in order:
                scan = _user.MapVirtualKeyW(key, 0)
                _user.keybd_event(key, scan, flags | _EXTENDED * (key == _INSERT), None)

    async def windows(self) -> list[Box]:
        boxes: list[Box] = []

        def add(window: int, _: int) -> bool:
            if box := _box_of(window):
                boxes.append(box)
            return True

        _user.EnumWindows(_EachWindow(add), None)
        return boxes

    async def _keys_are_down(self) -> bool:
        return any(map(_is_down, (_SHIFT, _CONTROL, _ALT, _LEFT_LOGO, _RIGHT_LOGO)))


def _hear(
    wanted: Mapping[str, KeyCombination],
    report: Callable[[str | Problem], None],
    ready: threading.Event,
) -> None:
    """Register the keys for this thread, and report their presses until it is told to quit."""
    message, names = wintypes.MSG(), list(wanted)
    _user.PeekMessageW(ctypes.byref(message), None, 0, 0, 0)  # which gives the thread its queue
    ready.set()
    try:
        for number, keys in enumerate(wanted.values()):
            modifiers = sum(_MODIFIERS[name] for name in keys.modifiers) | _NO_REPEAT
            if not _user.RegisterHotKey(None, number, modifiers, _key_code(keys)):
                report(Problem(f"Another program uses {keys.text}. Choose other keys in Settings."))
                return
        while _user.GetMessageW(ctypes.byref(message), None, 0, 0) > 0:
            if message.message == _WM_HOTKEY:
                report(names[message.wParam])
    finally:
        for number in range(len(names)):
            _user.UnregisterHotKey(None, number)


def _key_code(keys: KeyCombination) -> int:
    return _NAMED_KEYS.get(keys.keysym) or ord(keys.keysym.upper())


def _is_down(key: int) -> bool:
    return bool(_user.GetAsyncKeyState(key) & 0x8000)


def _class_of(window: int) -> str:
    name = ctypes.create_unicode_buffer(256)
    _user.GetClassNameW(wintypes.HWND(window), name, len(name))
    return name.value


def _box_of(window: int) -> Box | None:
    """Where a window is, if it shows. One on another virtual desktop is cloaked."""
    handle, cloaked, place = wintypes.HWND(window), wintypes.DWORD(), wintypes.RECT()
    if not _user.IsWindowVisible(handle) or _user.IsIconic(handle):
        return None
    _dwm.DwmGetWindowAttribute(handle, _CLOAKED, ctypes.byref(cloaked), ctypes.sizeof(cloaked))
    if cloaked.value or _class_of(window) in _SCENERY or not _user.GetWindowTextLengthW(handle):
        return None
    if _dwm.DwmGetWindowAttribute(handle, _FRAME_BOUNDS, ctypes.byref(place), ctypes.sizeof(place)):
        _user.GetWindowRect(handle, ctypes.byref(place))  # with its invisible border
    return Box(place.left, place.top, place.right - place.left, place.bottom - place.top)
