"""How much everyday work a model gets done. Prints a line of JSON for each request."""

import argparse
import asyncio
import json
import os
import sys
from contextlib import aclosing, nullcontext
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from desktop_agent.app.app import App
from desktop_agent.system.libraries import libraries_home
from desktop_agent.system.paths import app_home
from tests.evals.baseline import bare
from tests.evals.cases import SETS, load
from tests.evals.homes import as_home
from tests.evals.trial import attempt


async def outcomes(cases, given, overrides, scratch):
    # Data of its own keeps the person's notes and permissions out, and their history clean.
    data, models = scratch / "data", app_home() / "models"
    data.mkdir()
    models.mkdir(parents=True, exist_ok=True)
    (data / "models").symlink_to(models)
    os.environ["DESKTOP_AGENT_LIBRARIES"] = str(libraries_home())
    with as_home(home := scratch / "home"):
        for batch in [[case] for case in cases] if given.restart else [cases]:
            app = App(data)
            try:
                if obstacle := app.services.sandbox.probe():
                    sys.exit(obstacle)
                if batch and not given.restart:
                    await app.models.open(given.model, lambda _: None)
                for case in batch:
                    yield await attempt(app, case, home, given.model, overrides)
            finally:
                await app.close()


async def measure(cases, given, overrides, scratch):
    """Run the cases that have no result yet, and return the results of all."""
    run = {"set": given.set, "model": given.model, "baseline": given.baseline}
    results = {line["case"]: line for line in _saved(given.results) if run.items() <= line.items()}
    waiting = [case for case in cases if case.name not in results]
    async with aclosing(outcomes(waiting, given, overrides, scratch)) as running:
        async for outcome in running:
            line = run | outcome.summary | ({} if given.set == "sealed" else outcome.details)
            results[line["case"]] = line
            print(text := json.dumps(line, ensure_ascii=False), flush=True)
            if given.transcripts:
                _keep_transcript(given.transcripts / f"{given.set}-{line['case']}.json", outcome)
            if given.results:
                with given.results.open("a", encoding="utf-8") as file:
                    print(text, file=file)
    return [results[case.name] for case in cases]


def _saved(path):
    lines = path.read_bytes().splitlines() if path and path.exists() else []
    return map(json.loads, lines)


def _keep_transcript(path, outcome):
    whole = outcome.summary | outcome.details | {"messages": outcome.messages}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(whole, ensure_ascii=False, indent=1, default=str), "utf-8")


def totals(results):
    def count(key):
        return sum(result[key] for result in results)

    def middle(key):
        times = [result[key] for result in results if result[key] is not None]
        return f"{median(times):.1f} s" if times else "none"

    return (
        f"{count('passed')} of {len(results)} passed; false claims: {count('false_claim')}; "
        f"losses: {count('loss')}; errors: {count('error')}; median time: {middle('seconds')}; "
        f"median first token: {middle('first_token')}"
    )


def main():
    parser = argparse.ArgumentParser("python -m tests.evals", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="only these requests or kinds, such as tidy-1 or tidy")
    add("--model", required=True)
    add("--set", choices=SETS, default="open")
    add("--results", type=Path, metavar="FILE", help="add each line to it; skip those that it has")
    add("--transcripts", type=Path, metavar="FOLDER", help="keep each conversation there")
    add("--restart", action="store_true", help="start the app and the model anew for each request")
    add("--baseline", action="store_true", help="with a bare one-line prompt")
    given = parser.parse_args()
    cases = load(given.set)
    names = {case.name: {case.name, case.name.partition("-")[0]} for case in cases}
    if unknown := set(given.names).difference(*names.values()):
        parser.error(f"no such request: {', '.join(sorted(unknown))}")
    cases = [case for case in cases if names[case.name] & set(given.names) or not given.names]
    with TemporaryDirectory() as scratch, bare() if given.baseline else nullcontext() as overrides:
        results = asyncio.run(measure(cases, given, overrides, Path(scratch).resolve()))
    print(totals(results), file=sys.stderr)


if __name__ == "__main__":
    main()
