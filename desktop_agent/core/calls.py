"""Takes a reply's tool calls, in their order, through prepare, gate and run."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import takewhile
from typing import Any

from desktop_agent.core.actions import Action, Effect, Grant, Result
from desktop_agent.core.call_run import FOLDER_CHANGED, CallRuns, cut_off, failure
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Problem
from desktop_agent.core.folders import PinnedFolders
from desktop_agent.core.gate import Gate, Refusal
from desktop_agent.core.history import call_identity, parse_arguments
from desktop_agent.core.masks import refuse_masks
from desktop_agent.core.messages import Card, Message, ToolCall
from desktop_agent.core.plans import extend_plan
from desktop_agent.core.toolbox import Toolbox
from desktop_agent.core.tools import Context, as_text, tool_title
from desktop_agent.core.undo import ChangeRecord

HALTED = "Not run: another step of the plan failed, has not ended yet, or lost its folder."

_STEPS = (Effect.EDIT, Effect.COMMAND)


@dataclass(frozen=True)
class CallRunner:
    """Runs the tool calls of one agent."""

    context: Context
    toolbox: Toolbox
    gate: Gate
    changes: ChangeRecord
    output_limit: Callable[[], int]  # characters of one result
    add_task: Callable[[str], object]
    claim: Callable[[Action], Awaitable[None]] | None = None  # waits for what it will change

    @property
    def _conversation(self) -> Conversation:
        return self.context.conversation

    @cached_property
    def _runs(self) -> CallRuns:
        return CallRuns(
            self.context, self.gate, self.changes, self.output_limit, self.add_task, self.claim
        )

    async def run(self, calls: Sequence[ToolCall]) -> list[Message]:
        """Give each call exactly one result, also when cancelled.

        Neighbouring reads run side by side, and the edits and commands make one plan. Once any
        call but a read has failed, only reads still run. Once the person has sent a message, none.
        """
        messages = [
            self._conversation.add(
                Message("tool", state="waiting", call=c, card=Card(tool_title(c.name)))
            )
            for c in calls
        ]
        return await self._run(messages)

    def left_waiting(self) -> list[Message]:
        """The last reply's calls that a stop or a crash kept from running.

        There are none if a call that changes something was cut off: the model must hear of that.
        """
        said = (
            message for message in self._conversation.messages[::-1] if message.role != "notice"
        )
        results = list(takewhile(lambda message: message.call, said))[::-1]
        if any(cut_off(result) and self._effect(result) is not Effect.READ for result in results):
            return []
        unfinished = (result for result in results if result.state in ("stopped", "interrupted"))
        return [result for result in unfinished if not (result.card and result.card.status)]

    async def run_again(self, waiting: Sequence[Message]) -> list[Message]:
        """Run the calls that `left_waiting` gave, in the places that they have."""
        change = self._conversation.change
        return await self._run([change(each.id, state="waiting", text="") for each in waiting])

    async def _run(self, messages: list[Message]) -> list[Message]:
        try:
            left, ok = list(messages), True
            while left:
                if self.gate.steered():
                    self._runs.drop(left.pop(0))
                elif ok or self._effect(left[0]) is Effect.READ:
                    ok = await self._run_next(left, messages) and ok
                else:
                    halted = Result(HALTED, status="not run", output="")
                    self._runs.record(left.pop(0), "stopped", halted)
        finally:
            for message in messages:
                self._runs.abandon(self._conversation.message(message.id))
        return [self._conversation.message(message.id) for message in messages]

    def _effect(self, message: Message) -> Effect | None:
        assert message.call
        try:
            return self.toolbox.find(message.call.name).effect
        except Problem:
            return None

    async def _run_next(self, left: list[Message], reply: Sequence[Message]) -> bool:
        """Run the first reads, or the first plan, and take them from `left`. False halts."""
        if self._effect(left[0]) is not Effect.READ:
            return await self._run_plan(left, reply)
        async with asyncio.TaskGroup() as reads:
            while left and self._effect(left[0]) is Effect.READ:
                reads.create_task(self._run_plan([left.pop(0)], reply))
        return True

    async def _run_plan(self, left: list[Message], reply: Sequence[Message]) -> bool:
        """Run the steps that the gate rules on at once, and in their turn the calls among them."""
        if self._is_astray(left[0], reply):
            return False
        data = deepcopy(dict(self._conversation.state.data))
        try:
            first = await self._prepare(data, left[0], ())
        except Exception as error:
            self._runs.record(left.pop(0), "failed", failure(error))
            return False
        workspace, asker = self._conversation.workspace, self._conversation.asker
        steps = [left[0], *self._later_steps(left, first)]
        actions = await extend_plan(first, steps[1:], partial(self._prepare, data), workspace)
        for message, action in zip(steps, actions, strict=False):
            self._describe(message, action)
        with PinnedFolders() as pins:
            await pins.add(folder for action in actions for folder in action.folders)
            rulings = await self.gate.check(actions, workspace, asker, pins.add)
            self._runs.keep_comment(steps[0], rulings[0])
            for at, ruling in enumerate(rulings):
                while left[0] is not steps[at]:
                    if not await self._run_next(left, reply):
                        return False
                if self.gate.steered():
                    self._runs.drop(left.pop(0))
                    return False
                if isinstance(ruling, Refusal):
                    self._runs.record(left.pop(0), "rejected", Result(ruling.text, output=""))
                    continue
                if ruling.restated:
                    self._describe(steps[at], ruling.restated)
                action, before = ruling.restated or actions[at], deepcopy(data)
                if self._is_astray(left[0], reply):
                    return False
                ok = await self._runs.run(left.pop(0), action, ruling, pins)
                self._store_data(before, data)
                if not ok:
                    return False
                if at + 1 < len(rulings):
                    await pins.renew(self._conversation, ruling.folder)
        return True

    def _later_steps(self, left: Sequence[Message], first: Action) -> list[Message]:
        """The calls that may share a question with the first. An edit that needs none is alone."""
        if not first.is_step or self._effect(left[0]) not in _STEPS:
            return []
        if not first.command and self.gate.lets_edit(first, self._conversation.workspace):
            return []
        ahead = takewhile(lambda m: self._effect(m) in (*_STEPS, Effect.READ), left[1:])
        return [message for message in ahead if self._effect(message) in _STEPS]

    def _is_astray(self, message: Message, reply: Sequence[Message]) -> bool:
        """Whether it is a command, in a reply of which a call has lost its folder."""
        cards = (self._conversation.message(other.id).card for other in reply)
        return self._effect(message) is Effect.COMMAND and any(
            card and card.status.endswith(FOLDER_CHANGED) for card in cards
        )

    async def _permit(self, message: Message, action: Action) -> bool:
        """Take a further action of a running call through the gate."""
        conversation = self._conversation
        (ruling,) = await self.gate.check([action], conversation.workspace, conversation.asker)
        self._runs.keep_comment(message, ruling)
        return isinstance(ruling, Grant)

    async def _prepare(
        self, data: dict[str, Any], message: Message, earlier: Sequence[Action]
    ) -> Action:
        """Describe a call as the step that follows the earlier ones."""
        assert message.call
        tool = self.toolbox.find(message.call.name)
        context = replace(
            self.context,
            message=message.id,
            earlier=tuple(action for action in earlier if action.command),
            planned=tuple(each for action in earlier for each in action.operations),
            lent=lambda: self.gate.finishing.lent,
            data=data.setdefault(tool.family, {}),
            permit=partial(self._permit, message),
        )
        arguments = parse_arguments(message.call)
        if tool.effect not in (Effect.READ, Effect.AGENT):
            refuse_masks(as_text(arguments))
        action = await tool.prepare(arguments, context)
        if not action.caution and self._may_have_run(replace(message, card=_card(action))):
            action = replace(action, caution="This was interrupted before, and may have run.")
        return action

    def _describe(self, message: Message, action: Action) -> None:
        self._conversation.change(message.id, card=_card(action))

    def _may_have_run(self, call: Message) -> bool:
        """Whether this step was last cut off while it ran, by a crash or by Stop."""
        tools = [message for message in self._conversation.messages if message.call]
        stopped = [at for at, message in enumerate(tools) if cut_off(message)]
        same = call_identity(call)
        for at in reversed(stopped):
            if call_identity(tools[at]) == same:
                return not any(m.state == "done" and call_identity(m) == same for m in tools[at:])
        return False

    def _store_data(self, before: dict[str, Any], data: dict[str, Any]) -> None:
        """Store what a tool has changed of its data, beside what others have meanwhile."""
        if changed := {family: own for family, own in data.items() if own != before.get(family)}:
            self._conversation.set_tool_data(changed)


def _card(action: Action) -> Card:
    return Card(action.title, action.command.text if action.command else "", diff=action.diff)
