"""How much everyday work a model gets done. Prints a line of JSON for each request."""

import argparse
import asyncio
import json
import sys
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from desktop_agent.app.app import App
from desktop_agent.system.paths import app_home
from tests.evals.baseline import bare
from tests.evals.cases import load
from tests.evals.trial import attempt


async def measure(cases, model, overrides, jobs, scratch):
    # A home of its own keeps the person's notes and permissions out, and their history clean.
    home, models = scratch / "home", app_home() / "models"
    home.mkdir()
    models.mkdir(parents=True, exist_ok=True)
    (home / "models").symlink_to(models)
    app, outcomes, waiting = App(home, attended=False), [], iter(cases)

    async def work():
        for case in waiting:
            outcomes.append(await attempt(app, case, scratch / case.name, model, overrides))
            print(json.dumps(asdict(outcomes[-1])), flush=True)

    try:
        await app.services.models.open(model, lambda _: None)
        await asyncio.gather(*(work() for _ in range(jobs)))
    finally:
        await app.close()
    passes, claims = sum(o.passed for o in outcomes), sum(o.false_claim for o in outcomes)
    print(f"{passes} of {len(cases)} passed; false claims: {claims}", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser("python -m tests.evals", description=__doc__)
    parser.add_argument("names", nargs="*", help="only these requests, such as tidy-1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--half", choices=["tuning", "held-out"])
    parser.add_argument("--baseline", action="store_true", help="with a bare one-line prompt")
    parser.add_argument("--jobs", type=int, default=1, help="requests at a time")
    given = parser.parse_args()
    cases = [case for case in load() if given.half in (None, case.half)]
    if unknown := set(given.names) - {case.name for case in cases}:
        parser.error(f"no such request: {', '.join(unknown)}")
    cases = [case for case in cases if case.name in given.names or not given.names]
    with TemporaryDirectory() as scratch, bare() if given.baseline else nullcontext() as overrides:
        asyncio.run(measure(cases, given.model, overrides, given.jobs, Path(scratch).resolve()))


if __name__ == "__main__":
    main()
