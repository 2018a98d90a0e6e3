"""Runs a scan for a step: waits for its turn, and ends it. The work is done in threads."""

import asyncio

from desktop_agent.core.undo import ScanScope
from desktop_agent.core.workspace import Change
from desktop_agent.system.threads import to_the_end
from desktop_agent.workspace.undo.scan.scanner import Scan
from desktop_agent.workspace.undo.steplog import StepLog
from desktop_agent.workspace.undo.store import Store


async def start(store: Store, scope: ScanScope, conversation: str = "") -> Scan:
    """A scan that has its turn, and copies of all that is there now. Raises `OSError`."""
    scan = await to_the_end(store.scanner.new_scan, scope)

    def take() -> bool:
        store.finish_abandoned_scans()
        store.set_reserve_aside()  # the log is written only after the action
        return scan.turn.take()

    try:
        while not await to_the_end(take):  # noqa: ASYNC110 (another process cannot wake us)
            await asyncio.sleep(0.05)
        await to_the_end(
            lambda: scan.refresh(store.room(), store.now(), conversation), cancelled=scan.stop.set
        )
    except BaseException:
        await to_the_end(scan.turn.end)
        raise
    return scan


def finish(store: Store, scan: Scan, log: StepLog, following: StepLog | None) -> tuple[Change, ...]:
    """Record and close a step. With `following`, the scan goes on in that stretch of its job.

    A job's stretch records nothing while another step has the turn, which then sees its changes.
    """
    changes: tuple[Change, ...] = ()
    try:
        if not scan.turn.shared or scan.turn.take():
            changes = store.finish_scan(scan, log)
            if following:
                scan.turn.leave_note({})
                scan.refresh(store.room(), store.now(), log.header.origin.conversation)
        if following:
            scan.begin(following.header)
            scan.turn.take(shared=True)
        else:
            scan.turn.end()
    except BaseException:
        log.close()
        scan.turn.abandon()
        raise
    return changes
