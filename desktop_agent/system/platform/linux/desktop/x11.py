"""The `Desktop` of X11. Only the chosen keys are grabbed, so no other typing is ever seen."""

import asyncio
import re
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import Any, TypeVar

from Xlib import XK, X, Xatom
from Xlib.display import Display
from Xlib.error import CatchError, ConnectionClosedError, DisplayError, XError
from Xlib.ext.res import LocalClientPIDMask
from Xlib.protocol.event import ClientMessage
from Xlib.xobject.drawable import Window

from desktop_agent.core.errors import Problem
from desktop_agent.system.platform.desktop import (
    Box,
    Desktop,
    KeyCallback,
    KeyCombination,
    Program,
    Shortcut,
)

T = TypeVar("T")

_MASKS = {"CTRL": X.ControlMask, "ALT": X.Mod1Mask, "SHIFT": X.ShiftMask, "LOGO": X.Mod4Mask}
_LOCKS = (0, X.LockMask, X.Mod2Mask, X.LockMask | X.Mod2Mask)  # Caps Lock and Num Lock
_KEY_OF_V = 55  # where V lies, for layouts that have no Latin letters
_FROM_A_PAGER = 2  # a request that a window manager takes as the person's own
_TERMINAL = re.compile(  # by the class of its window
    r"term(inal|inator|inology|ius|ite)?\b|[ck]onsole$|rxvt|\b(alacritty|kitty|ghostty|yakuake|tilix"
    r"|guake|tilda|kgx|ptyxis|sakura|st|hyper|tabby|warp|contour|rio|blackbox)\b"
)
_PASTE_PRIMARY = {"xterm", "uxterm", "rxvt", "urxvt"}


class X11(Desktop):
    has_primary_selection = True

    async def listen(self, wanted: Mapping[str, KeyCombination], pressed: KeyCallback) -> None:
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        with closing(await asyncio.to_thread(Display)) as display:
            names = {_grab(display, keys): name for name, keys in wanted.items()}
            held: dict[int, str] = {}
            loop.add_reader(display.fileno(), readable.set)
            try:
                while True:
                    readable.clear()
                    while display.pending_events():
                        event = display.next_event()
                        if event.type not in (X.KeyPress, X.KeyRelease):
                            continue
                        code, mask = event.detail, event.state & sum(_MASKS.values())
                        if event.type == X.KeyPress and code not in held and (code, mask) in names:
                            held[code] = names[code, mask]
                            pressed(held[code], True)
                        # A key that repeats is reported as let go each time, though it is down.
                        elif code in held and not _is_down(display, code):
                            pressed(held.pop(code), False)
                    await readable.wait()
            finally:
                loop.remove_reader(display.fileno())

    async def front(self) -> Program | None:
        return await _ask(_front)

    async def owns_selection(self, program: Program) -> bool:
        return await _ask(lambda display: _owns_selection(display, program.id))

    async def activate(self, window: int) -> None:
        await _ask(lambda display: _activate(display, window))

    async def press(self, shortcut: Shortcut, program: Program) -> None:
        if shortcut is Shortcut.COPY:
            keys = ["Control_L", "Insert"]
        elif program.pastes_primary or program.name.lower() == "emacs":
            keys = ["Shift_L", "Insert"]
        else:
            keys = ["Control_L", *["Shift_L"] * program.is_terminal, "v"]
        await _ask(lambda display: _press(display, keys))

    async def windows(self) -> list[Box]:
        return await _ask(_windows)

    async def _keys_are_down(self) -> bool:
        return await _ask(lambda display: any(display.query_keymap()))


async def _ask(question: Callable[[Display], T]) -> T:
    """Run a function in a thread, with a connection of its own."""

    def connected() -> T:
        with closing(Display()) as display:
            display.set_error_handler(lambda *_: None)  # windows close at any time
            return question(display)

    try:
        return await asyncio.to_thread(connected)
    except (DisplayError, ConnectionClosedError) as error:
        raise Problem(f"The X server could not be reached: {error}") from None


def _grab(display: Display, keys: KeyCombination) -> tuple[int, int]:
    code = display.keysym_to_keycode(XK.string_to_keysym(keys.keysym))
    if not code:  # which would grab every key
        raise Problem(f"This keyboard has no key for {keys.text}.")
    mask, taken = sum(_MASKS[name] for name in keys.modifiers), CatchError()
    for locks in _LOCKS:
        root = display.screen().root
        root.grab_key(code, mask | locks, False, X.GrabModeAsync, X.GrabModeAsync, onerror=taken)
    display.sync()
    if taken.get_error():
        raise Problem(f"Another program uses {keys.text}. Choose other keys in Settings.")
    return code, mask


def _is_down(display: Display, code: int) -> bool:
    return bool(display.query_keymap()[code // 8] & 1 << code % 8)


def _property(display: Display, window: Window, name: str) -> list[int]:
    found = window.get_full_property(display.get_atom(name), X.AnyPropertyType)
    return list(found.value) if found else []


def _is_scenery(display: Display, window: Window) -> bool:
    kinds = {display.get_atom(f"_NET_WM_WINDOW_TYPE_{kind}") for kind in ("DESKTOP", "DOCK")}
    return bool(kinds.intersection(_property(display, window, "_NET_WM_WINDOW_TYPE")))


def _front(display: Display) -> Program | None:
    with suppress(XError):
        window: Any = display.get_input_focus().focus
        while isinstance(window, Window) and not window.get_wm_class():
            window = window.query_tree().parent  # toolkits focus a child of the real window
        if isinstance(window, Window) and not _is_scenery(display, window):
            name = (window.get_wm_class() or ("", ""))[1]
            kind = name.lower()
            return Program(window.id, name, bool(_TERMINAL.search(kind)), kind in _PASTE_PRIMARY)
    return None


def _owns_selection(display: Display, window: int) -> bool:
    owner: Any = display.get_selection_owner(Xatom.PRIMARY)
    if not owner:
        return False
    if not (owner.id ^ window) & ~display.display.info.resource_id_mask:  # one connection made both
        return True
    # Some programs, such as LibreOffice, have a second connection for their selections.
    process = _process_of(display, window)
    return bool(process) and process == _process_of(display, owner.id)


def _process_of(display: Display, window: int) -> list[int]:
    if display.has_extension("X-Resource"):
        with suppress(XError):
            found = display.res_query_client_ids([{"client": window, "mask": LocalClientPIDMask}])
            return [number for id in found.ids for number in id.value]
    return []


def _activate(display: Display, id: int) -> None:
    root, window = display.screen().root, display.create_resource_object("window", id)
    if _property(display, root, "_NET_SUPPORTING_WM_CHECK"):
        kind, data = display.get_atom("_NET_ACTIVE_WINDOW"), [_FROM_A_PAGER, X.CurrentTime, 0, 0, 0]
        message = ClientMessage(window=window, client_type=kind, data=(32, data))
        root.send_event(message, X.SubstructureRedirectMask | X.SubstructureNotifyMask)
    else:
        window.set_input_focus(X.RevertToParent, X.CurrentTime)
    display.sync()


def _press(display: Display, keys: list[str]) -> None:
    if not display.has_extension("XTEST"):
        raise Problem("This X server lets no app type into another: it lacks XTEST.")
    codes = [display.keysym_to_keycode(XK.string_to_keysym(key)) for key in keys]
    codes[-1] = codes[-1] or _KEY_OF_V
    for kind, order in ((X.KeyPress, codes), (X.KeyRelease, codes[::-1])):
        for code in order:
            display.xtest_fake_input(kind, code)
    display.sync()


def _windows(display: Display) -> list[Box]:
    root, boxes = display.screen().root, []
    managed = _property(display, root, "_NET_CLIENT_LIST_STACKING")
    windows = [display.create_resource_object("window", id) for id in managed]
    for window in reversed(windows or root.query_tree().children):
        with suppress(XError):
            if window.get_attributes().map_state != X.IsViewable or _is_scenery(display, window):
                continue
            size, place = window.get_geometry(), root.translate_coords(window, 0, 0)
            # The window manager's frame belongs to it, and a shadow that it draws itself does not.
            frame = _property(display, window, "_NET_FRAME_EXTENTS") or [0] * 4
            shadow = _property(display, window, "_GTK_FRAME_EXTENTS") or [0] * 4
            left, right, top, bottom = (a - b for a, b in zip(frame, shadow, strict=False))
            width, height = size.width + left + right, size.height + top + bottom
            boxes.append(Box(place.x - left, place.y - top, width, height))
    return boxes
