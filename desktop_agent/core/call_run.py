"""One tool call that has been ruled on: running it, recording it, and giving it its result."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial

from desktop_agent.core.actions import Action, Effect, Grant, Result
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Problem, Steered, as_problem
from desktop_agent.core.folders import FolderChanged, PinnedFolders
from desktop_agent.core.gate import Gate, Refusal
from desktop_agent.core.masks import NOTE, Mask, holds_mask, mask_and_clip, unmasked
from desktop_agent.core.messages import CHANGES_ON_CARD, Card, Message, State
from desktop_agent.core.text import clip, well_formed
from desktop_agent.core.tools import Context, as_text
from desktop_agent.core.undo import ChangeRecord, Recording, ScanScope

log = logging.getLogger(__name__)

STOPPED = "The user stopped this while it ran."
FOLDER_CHANGED = "folder changed"  # on the card


@dataclass(frozen=True)
class CallRuns:
    """Runs the granted calls of one agent, and gives each call's message its result."""

    context: Context
    gate: Gate
    changes: ChangeRecord
    output_limit: Callable[[], int]  # characters of one result
    add_task: Callable[[str], object]
    claim: Callable[[Action], Awaitable[None]] | None = None  # waits for what it will change
    _comments: dict[str, list[str]] = field(default_factory=dict)  # for the result of a message
    _left_open: set[str] = field(default_factory=set)  # messages whose changes are not known yet

    @property
    def _conversation(self) -> Conversation:
        return self.context.conversation

    def keep_comment(self, message: Message, ruling: Grant | Refusal) -> None:
        if ruling.comment:
            self._comments.setdefault(message.id, []).append(ruling.comment)

    async def run(
        self, message: Message, action: Action, grant: Grant, pins: PinnedFolders
    ) -> bool:
        """Run it and record its result. False if what follows it must halt."""
        try:
            result = await self._attempt(message, action, grant, pins)
        except Steered:
            self.drop(message)
            return False
        if result.retry:
            workspace, asker = self._conversation.workspace, self._conversation.asker
            (ruling,) = await self.gate.check([result.retry], workspace, asker, pins.add)
            self.keep_comment(message, ruling)
            if isinstance(ruling, Grant):
                grant, result = ruling, await self._attempt(message, result.retry, ruling, pins)
                told = f"It failed part-way, and the user had it run again:\n{result.text}"
            else:
                told = f"{result.text}\n[The user declined to have it run again.]"
            result = replace(result, text=told, output=_shown(result))
        if action.command and grant.command != action.command.text:
            told = f"The user changed the command to:\n{grant.command}\n\n{result.text}"
            result = replace(result, text=told, output=_shown(result))
        if grant.notice:
            result = replace(result, text=f"{result.text}\n{grant.notice}", output=_shown(result))
        masked = None
        try:
            masked = await asyncio.to_thread(self._mask_afresh, action, result)
        finally:  # it has run, also if Stop comes now
            self.record(message, "done" if result.ok else "failed", result, masked)
        return result.ok and not (result.lost_folder or result.unfinished)

    async def _attempt(
        self, message: Message, action: Action, grant: Grant, pins: PinnedFolders
    ) -> Result:
        async def run_in_place(grant: Grant) -> Result:
            await pins.check(self._conversation)
            self.gate.give_way()  # it may have waited long for its files
            return await action.run(grant)

        card = replace(self._card(message), command=grant.command, confined=grant.confined)
        self._conversation.change(message.id, state="running", card=card)
        try:
            if self.claim:
                await self.claim(action)
            if action.effect is not Effect.READ:  # it may move a secrets file, and then show it
                await asyncio.to_thread(self.context.secrets.current, wait=action.may_show_files)
            if (action.is_step or action.writes or action.records_itself) and not grant.read_only:
                result = await self._run_recorded(message, replace(action, run=run_in_place), grant)
            else:
                if action.effect is not Effect.READ:
                    await self._conversation.save()  # so that a crash cannot hide that it ran
                result = await run_in_place(grant)
            for title in result.tasks:
                self.add_task(title)
        except Steered:
            raise
        except Exception as error:
            result = failure(error)
        return result

    def _card(self, message: Message) -> Card:
        return self._conversation.message(message.id).card or Card()

    async def _run_recorded(self, message: Message, action: Action, grant: Grant) -> Result:
        recording: Recording | None = None
        earlier = self._card(message)  # which has a step already, if this is a retry
        origin = self._conversation.origin(grant.command or action.title)
        ask = None if grant.confined else self._ask_to_go_on
        try:
            async with self.changes.record(origin, ask) as recording:
                # On the card from the start, so that a crash can hide neither it nor its Undo.
                steps = (*earlier.checkpoints, recording.id)
                self._conversation.change_card(message.id, checkpoints=steps)
                await self._conversation.save()
                # One that knows its changes announces each itself, so that a move copies nothing.
                if action.writes and not (action.records_itself and action.changes):
                    await recording.keep(action.writes)
                elif not action.records_itself:
                    conversation = self._conversation
                    reach = self.gate.finishing.widen(conversation.workspace)
                    scope = ScanScope(reach.folders, conversation.attached, declared=True)
                    uncopied = await recording.scan(scope)
                    grant = replace(grant, protect=(*grant.protect, *uncopied))
                result = await action.run(replace(grant, recording=recording))
        finally:
            if recording:
                if recording.left_open:
                    self._left_open.add(message.id)
                changes = (*earlier.changes, *recording.changes)
                self._conversation.change_card(
                    message.id,
                    changes=changes[:CHANGES_ON_CARD],
                    changed=earlier.changed + len(recording.changes),
                )
        notes = "".join(f"\n[{refusal}]" for refusal in recording.refusals)
        return (
            replace(result, text=result.text + notes, output=_shown(result) + notes)
            if notes
            else result
        )

    async def _ask_to_go_on(self, question: str, detail: str) -> bool:
        answers = ("Go on without Undo", "Keep the file")
        return await self.gate.consents(question, caution=detail, personal=True, answers=answers)

    def drop(self, message: Message) -> None:
        """Give its result to a call that a message of the person's has overtaken."""
        self.record(message, "stopped", Result(str(Steered()), status="not run", output=""))

    def abandon(self, message: Message) -> None:
        if message.state == "waiting":
            self.record(message, "stopped", Result("Not run: the user stopped.", output=""))
        elif message.state == "running":
            output = message.card.output if message.card else ""
            text = f"{STOPPED}\n{mask_and_clip(self.context.secrets.known, output, 2000)}".strip()
            self.record(message, "stopped", Result(text, output=output))

    def _mask_afresh(self, action: Action, result: Result) -> str:
        approved = action.secret and action.effect is Effect.PRIVATE  # a read of a secrets file
        current = partial(self.context.secrets.current, wait=action.may_show_files)
        mask = unmasked if approved else current(result.shows)
        return self._for_model(result, mask)

    def _for_model(self, result: Result, mask: Mask) -> str:
        """What the model is told of a result. Every tool's passes here."""
        text = mask_and_clip(mask, well_formed(_told(result)), self.output_limit())
        return f"{text}\n{NOTE}" if holds_mask(text) else text or "Done."

    def record(
        self, message: Message, state: State, result: Result, text: str | None = None
    ) -> None:
        card = self._card(message)
        card = replace(
            card,
            checkpoints=card.checkpoints if card.changed or message.id in self._left_open else (),
            status=", ".join(filter(None, (result.status, FOLDER_CHANGED * result.lost_folder))),
            output=clip(well_formed(_shown(result)), self.output_limit()),
            media=result.media,
        )
        text = text or self._for_model(result, self.context.secrets.known)
        whole = len(_told(result)) <= self.output_limit() and not holds_mask(text)
        seen = result.seen if whole else None
        for comment in self._comments.pop(message.id, ()):
            text += f"\n\nThe user answered the approval with this comment: {well_formed(comment)}"
        log.info("%s: %s", message.call and message.call.name[:64], state)
        self._conversation.change(
            message.id, state=state, text=text, card=card, images=result.images, seen=seen
        )


def cut_off(result: Message) -> bool:
    return result.state == "interrupted" or result.text.startswith(STOPPED)


def _told(result: Result) -> str:
    return result.text if result.data is None else f"{result.text}\n{as_text(result.data)}".strip()


def _shown(result: Result) -> str:
    return result.text if result.output is None else result.output


def failure(error: Exception) -> Result:
    if not isinstance(error, Problem | OSError):
        log.error("A tool failed", exc_info=error)
    sentence = str(as_problem(error))
    lost = isinstance(error, FolderChanged)
    return Result(f"Error: {sentence}", ok=False, output=sentence, lost_folder=lost)
