"""Plugin files, and a model that drafts them."""

from contextlib import suppress
from textwrap import dedent

import psutil

from desktop_agent.core.actions import Grant


def source(body, dependencies=(), **declared):
    """A plugin's text. Each keyword is a line of its [tool.desktop-agent] table."""
    lines = [f"dependencies = {list(dependencies)}", "[tool.desktop-agent]"]
    lines += [f"{key} = {value!r}" for key, value in declared.items()]
    block = "".join(f"# {line}\n" for line in ("/// script", *lines, "///"))
    imports = "from desktop_agent import Context, Problem, Result, command, tool\n"
    return block + imports + dedent(body)


def put(home, name, text):
    path = home / "plugins" / f"{name}.py"
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def draft(plugin, tests):
    return f"```python\n{plugin}\n```\n\n```python\n{dedent(tests)}\n```"


def processes():
    """Those of plugins, each sandbox's before its plugin's own."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):  # it has ended
            if "plugins.child" in str(process.cmdline()):
                found.append(process)
    return found


async def row(plugins, name):
    await plugins.refresh()
    return next(row for row in plugins.listed() if row.name == name)


async def prepared(chat, name, /, **arguments):
    await chat.services.extensions.refresh()
    return await chat.runner.toolbox.find(name).prepare(arguments, chat.runner.calls.context)


async def used(chat, name, /, **arguments):
    """The result of a call that has passed the gate."""
    return await (await prepared(chat, name, **arguments)).run(Grant())
