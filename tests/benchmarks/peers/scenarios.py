"""What is done with each program. A scenario starts it once, and yields rows with their values."""

from itertools import pairwise

from tests.benchmarks.peers.bench import WORD
from tests.benchmarks.peers.desktop import BOX, Failure
from tests.benchmarks.peers.model import LAST_WORD, LONG_TITLE, RATE, TOKENS, Stream, markdown
from tests.support.server import Reply, call

STEPS = 15


def start(bench):
    with bench.running(bench.program.window()) as tree:
        yield "window", bench.type_at_once() - tree.started
        yield "typed", bench.send()[1].arrived - tree.started
        bench.settle(2)
        yield "memory", tree.pss()
        for _ in range(3):
            yield "enter", _say(bench)[0]


def long(bench):
    bench.program.store_long_chat()
    with bench.running(bench.program.window()):
        _warm(bench)
        if bench.program.name != "floor":  # which shows no history
            clicked = bench.desktop.click(bench.desktop.find(LONG_TITLE))
            settled = bench.settle(2)
            bench.desktop.find(LAST_WORD)
            yield "open", max(settled.painted, settled.worked) - clicked
            bench.desktop.click(BOX)
        for _ in range(3):
            seconds, request = _say(bench)
            if len(request.messages) <= 2000:
                raise Failure(f"it sent only {len(request.messages)} messages")
            yield "enter-long", seconds


def stream(bench):
    share = 10 if bench.program.name == "floor" else 1  # its cost is the same for every token
    reply = Stream(markdown(TOKENS // share), RATE)
    with bench.running(bench.program.window()) as tree:
        _warm(bench)
        bench.model.script(reply)
        _type(bench)
        before = tree.cpu()
        bench.send()
        # Asking for the CPU time notes processes that come and go.
        bench.wait(lambda: tree.cpu() and reply.ended, "the reply was read", 600, pause=0.5)
        bench.settle()
        used = tree.cpu() - before
        bench.desktop.find(LAST_WORD)
        yield "stream", used * share


def burst(bench):
    reply = Stream(markdown(TOKENS))
    with bench.running(bench.program.window()):
        _warm(bench)
        bench.model.script(reply)
        _type(bench)
        bench.send()
        bench.wait(lambda: reply.ended, "the reply was read", pause=0.01)
        painted = bench.settle(2).painted
        bench.desktop.find(LAST_WORD)
        yield "paint", painted - reply.ended


def step(bench):
    bench.program.allow_commands()
    with bench.running(bench.program.window()):
        _warm(bench)
        if bench.program.unattended:
            _type(bench, bench.program.unattended)
            bench.desktop.press("Return")
        _script_steps(bench)
        _type(bench)
        yield from (("step", seconds) for seconds in _steps(bench, bench.send()[1]))


def terminal(bench):
    _script_steps(bench)
    with bench.running(bench.program.terminal("hello")) as tree:
        first = bench.model.request()
        yield "terminal", first.arrived - tree.started
        yield from (("step-terminal", seconds) for seconds in _steps(bench, first))


def small(bench):
    _script_steps(bench)
    with bench.running(bench.program.terminal("hello")) as tree:
        first = bench.model.request()
        yield "cold", first.arrived - tree.started
        yield "request", first.size
        yield from (("step-small", seconds) for seconds in _steps(bench, first))


def large(bench):
    for number in range(200):
        bench.program.add_notes(bench.program.workspace / f"folder-{number}", 100)
    _script_steps(bench)
    with bench.running(bench.program.terminal("hello")):
        first, *later = _steps(bench, bench.model.request())
        yield "first-step", first
        yield from (("step-large", seconds) for seconds in later)


def _warm(bench):
    """One short exchange, so that what a program loads on first use counts only in `start`."""
    bench.type_at_once()
    bench.send()
    bench.settle(2)


def _type(bench, text=WORD):
    bench.desktop.type(text)
    bench.settle(0.6)


def _say(bench):
    _type(bench)
    sent = bench.send()
    bench.settle()
    return sent


def _script_steps(bench):
    # Only a shell that ran the command knows the sum.
    commands = (f"echo step-$((100 + {n}))" for n in range(STEPS))
    program = bench.program
    arguments = (
        {program.shell_parameter: text, **dict(program.shell_options)} for text in commands
    )
    bench.model.script(*(Reply(calls=[call(program.shell_tool, **each)]) for each in arguments))


def _steps(bench, first):
    """The seconds from each request to the next, which brings the command's output."""
    requests = [first]
    for n in range(STEPS):
        requests.append(bench.model.request())
        if f"step-{100 + n}" not in str(requests[-1].messages):
            raise Failure("the command's output did not come back")
    return [later.arrived - earlier.arrived for earlier, later in pairwise(requests)]
