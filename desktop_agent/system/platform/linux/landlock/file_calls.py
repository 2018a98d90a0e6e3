"""Makes a confined thread's calls on files in its place, on the very files that were checked."""

import errno
import os
import stat
import sys
from threading import Thread

from desktop_agent.system.platform.linux.journal.calls import CALLS, PathArgument, Signature
from desktop_agent.system.platform.linux.landlock import places
from desktop_agent.system.platform.linux.landlock.places import CURRENT_FOLDER, Place
from desktop_agent.system.platform.linux.landlock.policy import Policy
from desktop_agent.system.platform.linux.landlock.processes import Request
from desktop_agent.system.platform.linux.seccomp.native import error, system_call

assert sys.platform == "linux"

OPENING = ("open", "openat", "creat")
_EFFECTS = ("write", "remove", "create", "link", "move", "attributes")
CHANGING = tuple(name for name, call in CALLS.items() if call.effect in _EFFECTS)

_NO_FOLLOW, _FOLLOW, _EMPTY_PATH, _NO_REPLACE = 0x100, 0x400, 0x1000, 1
_WRITING = os.O_ACCMODE | os.O_TRUNC
_LARGEST_ATTRIBUTE = 1 << 16
_TIMES = {"utime": (1, 16), "utimes": (1, 32), "futimesat": (2, 32), "utimensat": (2, 32)}


class FileCalls:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def serve(self, request: Request) -> None:
        """Answer the call, or raise the `OSError` with which it is to fail."""
        if request.name in OPENING:
            self._open(request)
        elif request.name == "inotify_add_watch":
            self._watch(request)
        elif (call := CALLS[request.name]).effect in ("attributes", "write"):
            self._set(request, call)
        else:
            self._change_names(request, call)

    def _open(self, request: Request) -> None:
        first = int(request.name == "openat")
        at, path = request.number(0) if first else CURRENT_FOLDER, request.text(first)
        flags, mode = request.number(first + 1), request.number(first + 2)
        if request.name == "creat":
            flags, mode = os.O_WRONLY | os.O_CREAT | os.O_TRUNC, flags
        if path.endswith("/"):
            if flags & os.O_CREAT:
                raise error(errno.EISDIR)
            flags = flags & ~os.O_NOFOLLOW | os.O_DIRECTORY
        only_new = flags & os.O_CREAT and flags & os.O_EXCL
        place = places.find(request, at, path, follow=not (only_new or flags & os.O_NOFOLLOW))
        if not place.found:
            if not flags & os.O_CREAT:
                raise error(errno.ENOENT)
            self._create(request, place, flags, mode)
            return
        if only_new:
            raise error(errno.EEXIST)
        if flags & _WRITING:
            self._policy.check_writing(place)
        else:
            self._policy.check_reading(place)
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            os.umask(request.umask)
        arguments = (request, place.itself, flags & ~os.O_NOFOLLOW, mode)
        if stat.S_ISFIFO(place.found.st_mode):  # it waits for the other end
            Thread(target=_open_for, args=arguments, daemon=True).start()
        else:
            _open_for(*arguments)

    def _create(self, request: Request, place: Place, flags: int, mode: int) -> None:
        self._policy.check_changing(place)
        shared = self._policy.is_new_temporary(place)
        os.umask(request.umask)
        file = os.open(place.by_name, flags | os.O_NOFOLLOW | os.O_EXCL * shared, mode)
        if shared:
            self._policy.temporary.add(place.path)
        request.answer_with_file(file, flags & os.O_CLOEXEC)

    def _watch(self, request: Request) -> None:
        place = places.find(request, CURRENT_FOLDER, request.text(1), follow=True)
        self._policy.check_reading(place)
        watcher, events = request.descriptor(request.number(0)), request.values[2] & ~0x2000000
        request.answer(system_call(request.name, watcher, os.fsencode(place.itself), events))

    def _set(self, request: Request, call: Signature) -> None:
        """Change a file's mode, owner, times, attributes or length."""
        (argument,), name = call.paths, request.name
        flags = 0 if call.flags is None else request.number(call.flags)
        named = argument.name is not None and (request.values[argument.name] or name != "utimensat")
        path = request.text(argument.name or 0) if named else ""
        if named and (path or not flags & _EMPTY_PATH):
            follow = (call.follows and not flags & _NO_FOLLOW) or path.endswith("/")
            place = places.find(request, _folder(request, argument), path, follow=follow)
        else:
            place = places.find_open(request, request.number(0))
        target = os.fsencode(place.itself)
        self._policy.check_changing(place)
        rest: list[int | bytes] = [*request.values[max(one or 0 for one in argument) + 1 :]]
        if name in _TIMES and rest[0]:
            rest[0] = request.data(*_TIMES[name])
        if "xattr" in name:
            rest[0] = os.fsencode(request.text(1))
        if "setxattr" in name:
            if request.values[3] > _LARGEST_ATTRIBUTE:
                raise error(errno.E2BIG)
            rest[1] = request.data(2, request.values[3])
        # A descriptor's path stands for a link itself, so one form of each call serves for all.
        if "chmod" in name:
            system_call("fchmodat", CURRENT_FOLDER, target, rest[0])
        elif "chown" in name:
            system_call("fchownat", CURRENT_FOLDER, target, *rest[:2], 0)
        elif name in ("futimesat", "utimensat"):
            system_call(name, CURRENT_FOLDER, target, rest[0], 0)
        else:
            system_call(name.lstrip("lf"), target, *rest)
        request.answer()

    def _change_names(self, request: Request, call: Signature) -> None:
        """Make, remove, link or move a name."""
        arguments: list[int | bytes] = [*request.values]
        name, policy, found = request.name, self._policy, []
        for argument in call.paths:
            assert argument.name is not None
            path, is_last = request.text(argument.name), argument is call.paths[-1]
            if call.effect == "link" and not is_last:
                found.append(place := self._linked(request, argument, path))
                arguments[argument.name] = os.fsencode(place.itself)
                continue
            found.append(
                place := places.find(request, _folder(request, argument), path, follow=False)
            )
            if call.effect in ("create", "link") and place.found:
                raise error(errno.EEXIST)
            if not place.found and (call.effect == "remove" or not is_last):
                raise error(errno.ENOENT)
            policy.check_removing(place)
            arguments[argument.name] = os.fsencode(place.by_name + "/" * path.endswith("/"))
        last, shared = found[-1], policy.is_new_temporary(found[-1])
        if "symlink" in name:
            arguments[0] = os.fsencode(request.text(0))
        elif call.effect == "create":
            os.umask(request.umask)
        elif call.effect != "remove":
            policy.check_together(*found)
            source, target = (arguments[argument.name or 0] for argument in call.paths)
            flags = 0 if call.flags is None else request.number(call.flags)
            name, flags = ("linkat", _FOLLOW) if call.effect == "link" else ("renameat2", flags)
            flags |= _NO_REPLACE * (shared and call.effect == "move")
            arguments = [CURRENT_FOLDER, source, CURRENT_FOLDER, target, flags]
        system_call(name, *arguments)
        if shared:
            policy.temporary.add(last.path)
        if found[0].path in policy.temporary and not os.path.lexists(found[0].path):
            policy.temporary.remove(found[0].path)
        request.answer()

    def _linked(self, request: Request, argument: PathArgument, path: str) -> Place:
        """The file that is to get a further name, by which it could then be changed."""
        flags = request.number(4) if request.name == "linkat" else 0
        if not path and flags & _EMPTY_PATH:
            place = places.find_open(request, request.number(0))
        else:
            at = _folder(request, argument)
            place = places.find(request, at, path, follow=bool(flags & _FOLLOW))
        if not place.found:
            raise error(errno.ENOENT)
        try:
            self._policy.check_changing(place)
        except OSError:  # upon which programs make a copy
            raise error(errno.EXDEV) from None
        return place


def _folder(request: Request, argument: PathArgument) -> int:
    return CURRENT_FOLDER if argument.folder is None else request.number(argument.folder)


def _open_for(request: Request, path: str, flags: int, mode: int) -> None:
    try:
        request.answer_with_file(os.open(path, flags | os.O_NOCTTY, mode), flags & os.O_CLOEXEC)
    except OSError as failure:
        request.answer(code=failure.errno or errno.EIO)
