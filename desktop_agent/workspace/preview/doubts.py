"""Whether a trial that nobody watched can be taken at its word."""

import os
import re

from desktop_agent.core.operations import Copy
from desktop_agent.workspace.preview.prefill import Prefill
from desktop_agent.workspace.preview.relocation import relocation_gap
from desktop_agent.workspace.preview.stage import Gap, Plan

# They touch only the paths that they are given, and ask nothing of a file that its copy lacks.
_PLAIN_PROGRAMS = frozenset(
    (
        *("cd", "mkdir", "mv", "cp", "rm", "rmdir", "touch", "ln", "chmod", "find", "test", "["),
        *("echo", "printf", "true", "false", ":", "seq", "cat", "head", "tail", "tee", "sed"),
        *("sort", "uniq", "cut", "tr", "wc", "grep", "tar", "zip", "unzip", "gzip", "gunzip"),
    )
)
# A value that is known only when it runs, another's home, the top folder, a background job,
# and the tests of `find` for what a copy does not share with its file.
_UNCERTAIN = re.compile(
    r"""\$(?!HOME\b|\{HOME\})|`|~\w|(^|\s)['"]?/['"]?(\s|$)|(?<![&>|])&(?![&>])"""
    r"|\s-([aBc](time|min|newer)|newer\w+|(no)?(user|group)|[ug]id|links|inum|samefile|f?ls"
    r"|f?printf|used|xattr\w*|flags|quit)\b"
)


def doubt(plan: Plan, copy: Prefill) -> Gap | None:
    """Why the real run may go otherwise, if it may."""
    if copy.gap:
        return copy.gap
    for facts in plan.explanations:
        if others := [name for name in facts.programs if name not in _PLAIN_PROGRAMS]:
            return Gap("unwatched", others[0].rpartition("/")[2])
    explained = len(plan.explanations) == len(plan.commands)
    opaque = any(facts.opaque for facts in plan.explanations)
    if opaque or not explained or any(map(_UNCERTAIN.search, plan.commands)):
        return Gap("unwatched", "the plan")
    programs = {name for facts in plan.explanations for name in facts.programs}
    files = copy.named_files(any_other="ln" in programs)
    # Confined, root is held to a file's mode.
    if not os.getuid() and ("chmod" in programs or any(~file.mode & 0o600 for file in files)):
        return Gap("system", "what root may do to a read-only file")
    edits = (operation for step in plan.steps if not isinstance(step, str) for operation in step)
    reads = any(facts.may_show_files for facts in plan.explanations)
    if not (reads or any(isinstance(edit, Copy) for edit in edits)):
        return relocation_gap(plan, ())
    if blank := next((file for file in files if file.blank), None):
        return Gap("secret" if blank.is_secret else "large", blank.path)
    return relocation_gap(plan, (file.path for file in files))
