"""The model drafts a plugin and its tests; they run confined; failures go back for repair."""

import ast
import asyncio
import re
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from desktop_agent.core.actions import Action, Grant, Result
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Card, Message, State
from desktop_agent.core.model import Request
from desktop_agent.core.resources import prompt
from desktop_agent.core.text import clip, counted
from desktop_agent.core.tools import Context
from desktop_agent.core.workspace import Workspace
from desktop_agent.extensions.plugins.outline import parse
from desktop_agent.extensions.plugins.review import review
from desktop_agent.extensions.plugins.runner import PluginJob, PluginRunner
from desktop_agent.extensions.plugins.store import AGENT_HEADER, Plugin, PluginStore

REPAIRS = 3
LONGEST_FAILURE = 3000  # characters

_CODE = re.compile(r"^(`{3,})(?:python3?|py)[ \t]*\r?\n(.*?)^\1[ \t\r]*$", re.M | re.S)


class Declined(Problem):
    """The person refused to let a draft be tested, so no repair is tried."""


@dataclass(frozen=True, slots=True)
class TestedDraft:
    """A drafted plugin whose tests have passed."""

    plugin: Plugin
    tests: str
    results: str


@dataclass(frozen=True)
class PluginBuilder:
    """Has the model write and repair a plugin until its tests pass.

    `name_clash` says which of a draft's tool or command names is taken, if any.
    """

    store: PluginStore
    runner: PluginRunner
    name_clash: Callable[[Plugin], str]
    install: Callable[[Plugin, Context], Awaitable[Result]]

    async def build(self, name: str, request: str, present: str, context: Context) -> Action:
        """The action that installs a draft whose tests have passed."""
        _set_card(context, "running", f"Build the plugin {name}")
        tested = await self._draft_until_tested(name, request, present, context)
        _set_card(context, "waiting", f"Build the plugin {name}")
        return review(
            f"{'Update' if present else 'Install'} the plugin {name}",
            tested.plugin,
            await self.runner.sandboxed(),
            lambda _: self.install(tested.plugin, context),
            results=tested.results,
            tests=tested.tests,
        )

    async def _draft_until_tested(
        self, name: str, request: str, present: str, context: Context
    ) -> TestedDraft:
        if present:
            source = present.replace(AGENT_HEADER, "").strip()
            request = prompt("plugin-change").format(request=request, source=source)
        asked, repair = [Message("user", request)], list[Message]()
        for attempt in range(1, REPAIRS + 2):
            _report(context, f"Writing draft {attempt}.")
            reply = await context.complete(Request(prompt("plugin"), (*asked, *repair)))
            try:
                return await self._test_reply(name, reply, context)
            except Declined:
                raise
            except Problem as problem:
                failure = clip(str(problem), LONGEST_FAILURE)
            _report(context, failure)
            again = prompt("plugin-repair").format(failure=failure)
            repair = [Message("assistant", reply.strip() or "(nothing)"), Message("user", again)]
        raise Problem(
            f"The plugin still failed after {counted(REPAIRS, 'repair')}, "
            f"so nothing was installed.\n{failure}"
        )

    async def _test_reply(self, name: str, reply: str, context: Context) -> TestedDraft:
        blocks = [match[2] for match in _CODE.finditer(reply)]
        if len(blocks) < 2:
            raise Problem("The reply needs two python code blocks: the plugin, then its tests.")
        plugin, tests = await asyncio.to_thread(self.store.draft, name, blocks[0]), blocks[1]
        if name_clash := self.name_clash(plugin):
            raise Problem(name_clash)
        files = _files(tests)
        await self._permit(plugin, tests, context)
        answer = await self._test(plugin, tests, files)
        match answer:
            case {"outcomes": dict(outcomes), "called": list(called)} if outcomes:
                failed = [f"{test} failed:\n{why}" for test, why in outcomes.items() if why]
                names = (tool.spec.name for tool in plugin.outline.tools)
                failed = failed or [f"No test calls {n}." for n in names if n not in called]
                if failed:
                    raise Problem("\n".join(failed))
                _report(context, f"{counted(len(outcomes), 'test')} passed.")
                passed = (f"passed: {test}" for test in outcomes if test.isidentifier())
                return TestedDraft(plugin, tests, "\n".join(passed) or "passed")
        raise Problem("The tests gave no results.")

    async def _permit(self, plugin: Plugin, tests: str, context: Context) -> None:
        """Ask before anything that confinement does not cover."""
        sandboxed = await self.runner.sandboxed()
        packages = plugin.packages if plugin.outline.manifest.dependencies else None
        missing = packages is not None and not await asyncio.to_thread(packages.exists)
        if missing or not sandboxed:

            async def install(_: Grant) -> Result:
                await self.runner.python.install(plugin)
                return Result("")

            what = "Install packages and test" if missing else "Test"
            title = f"{what} a draft of the plugin {plugin.name}"
            action = review(title, plugin, sandboxed, install, tests=tests)
            if not await context.permit(action):
                raise Declined("The user did not allow the draft to be tested.")
            await action.run(Grant())

    async def _test(self, plugin: Plugin, tests: str, files: dict[str, str]) -> object:
        """Run the tests in a scratch workspace, with the plugin's access less the network."""
        scratch = await asyncio.to_thread(lambda: Path(mkdtemp()).resolve())
        try:
            await asyncio.to_thread(_write_files, scratch / "workspace", files)
            workspace = Workspace((scratch / "workspace",))
            job = PluginJob(plugin, workspace, (plugin.access or frozenset()) - {"network"})
            defaults = {s.name: s.default for s in plugin.outline.manifest.settings}
            given = {"folders": [str(workspace.root)], "settings": defaults}
            return await self.runner.once(job, {"do": "test", "source": tests, "given": given})
        finally:
            await asyncio.to_thread(shutil.rmtree, scratch, ignore_errors=True)


def _set_card(context: Context, state: State, title: str) -> None:
    """Update the card, which would otherwise seem to wait for approval during drafting."""
    if context.message:
        context.conversation.change(context.message, state=state, card=Card(title))


def _report(context: Context, text: str) -> None:
    if context.message:
        context.output(f"{text}\n")


def _files(tests: str) -> dict[str, str]:
    """The workspace that the tests ask for, as `FILES = {name: text}`."""
    try:
        module = parse(tests)
    except Problem as problem:
        raise Problem(f"In the tests: {problem}") from None
    if not any(isinstance(node, ast.Assert) for node in ast.walk(module)):
        raise Problem("The tests assert nothing.")
    for node in module.body:
        match node:
            case ast.Assign([ast.Name("FILES")], value):
                with suppress(ValueError, TypeError, AttributeError):
                    return {str(name): str(text) for name, text in ast.literal_eval(value).items()}
                raise Problem("FILES must be a literal dict of names and texts.")
    return {}


def _write_files(folder: Path, files: dict[str, str]) -> None:
    folder.mkdir()
    for name, text in files.items():
        try:
            path = (folder / name).resolve()
            path.relative_to(folder)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        except (OSError, ValueError):
            raise Problem(f"FILES cannot hold {name!r}; use a plain, relative name.") from None
