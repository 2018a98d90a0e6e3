"""The BPF program that stops a process at each call that can change a file."""

import errno
import os
from functools import cache

from desktop_agent.system.platform.linux.journal import calls
from desktop_agent.system.platform.linux.seccomp import bpf, numbers

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_NO_SUCH_CALL = bpf.fail(errno.ENOSYS)


@cache
def program(machine: str, *, confined: bool) -> bytes:
    abis = (bpf.when(abi, _for_abi(abi, confined)) for abi in numbers.MACHINES[machine])
    return bpf.LOAD_ABI + b"".join(abis) + _NO_SUCH_CALL


def _for_abi(abi: int, confined: bool) -> bytes:
    code = bpf.LOAD_NUMBER + bpf.mask(numbers.X32_BIT - 1)
    for number, call in calls.by_number(abi).items():
        if call.effect == "open" and call.flags is not None:
            writing = bpf.load_argument(call.flags) + bpf.when(WRITING, bpf.NOTIFY, bpf.ANY_BIT)
            code += bpf.when(number, writing + bpf.ALLOW)
        elif not (confined and call.effect in calls.UNCONFINED_ONLY):
            code += bpf.when(number, bpf.NOTIFY)
    # What goes through io_uring would pass unseen. Programs do without it, as on older kernels.
    return code + bpf.when(numbers.of_abi(abi)["io_uring_setup"], _NO_SUCH_CALL) + bpf.ALLOW
