"""The panel of background jobs."""

import asyncio
from collections.abc import Sequence

from desktop_agent.app import job_wording
from desktop_agent.core.messages import Message
from desktop_agent.ui.chat.links import open_link
from desktop_agent.ui.panels.section import Section
from desktop_agent.ui.session import Session
from desktop_agent.ui.widgets.action_row import TWO_LINES, Row, RowAction
from desktop_agent.ui.widgets.text_viewer import TextViewer
from desktop_agent.workspace.shell import Job

_ACTIONS = (
    RowAction("open", job_wording.SHOW_OUTPUT, "eye"),
    RowAction("delete", job_wording.STOP, "square"),
)
_BROWSE = RowAction("browse", job_wording.BROWSE, "external-link")


class JobPanel(Section):
    def __init__(self, session: Session) -> None:
        super().__init__(job_wording.HEADING, TWO_LINES, max_rows=4)
        self._session = session
        self.list.triggered.connect(self._use)
        session.follow(self._refresh, "jobs")

    def _refresh(self) -> None:
        jobs = self._session.chat.shell.jobs
        self.list.show_rows([_row(job, self._session.chat.conversation.messages) for job in jobs])
        self.summary.setText(f"{len(jobs)} running")
        self.setVisible(bool(jobs))

    def _use(self, action: str, number: int) -> None:
        shell = self._session.chat.shell
        work = {"delete": shell.stop, "browse": self._browse}.get(action, self._show_output)
        self._session.start(work(number))

    async def _browse(self, number: int) -> None:
        first, *_ = await self._session.chat.shell.addresses(number)
        open_link(self._session, self, first)

    async def _show_output(self, number: int) -> None:
        text = await asyncio.to_thread(
            self._session.chat.shell.page, number, -job_wording.LATEST_LINES
        )
        TextViewer(self, job_wording.output_title(number), text).show()


def _row(job: Job, messages: Sequence[Message]) -> Row:
    title, detail = job_wording.title(job, messages), job_wording.detail(job)
    glyph, actions = ("globe", (_BROWSE, *_ACTIONS)) if job.ports else ("terminal", _ACTIONS)
    return Row(
        job.number, title, detail, glyph, "accent", tip=job_wording.command(job), actions=actions
    )
