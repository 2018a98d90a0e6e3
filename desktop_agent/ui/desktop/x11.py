"""Global keys on X11. Only the chosen ones are grabbed, so no other typing is ever seen."""

import asyncio
from collections.abc import Mapping
from contextlib import closing

from Xlib import XK, X
from Xlib.display import Display
from Xlib.error import CatchError

from desktop_agent.core.errors import Problem
from desktop_agent.ui.desktop.key_combination import KeyCallback, KeyCombination

_MASKS = {"CTRL": X.ControlMask, "ALT": X.Mod1Mask, "SHIFT": X.ShiftMask, "LOGO": X.Mod4Mask}
_LOCKS = (0, X.LockMask, X.Mod2Mask, X.LockMask | X.Mod2Mask)  # Caps Lock and Num Lock


async def listen(wanted: Mapping[str, KeyCombination], pressed: KeyCallback) -> None:
    """Grab the keys, and report each press and release until cancelled."""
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
                    # A key that repeats is reported as let go each time, though it is still down.
                    elif event.type == X.KeyRelease and code in held and not _down(display, code):
                        pressed(held.pop(code), False)
                await readable.wait()
        finally:
            loop.remove_reader(display.fileno())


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


def _down(display: Display, code: int) -> bool:
    return bool(display.query_keymap()[code // 8] & 1 << code % 8)
