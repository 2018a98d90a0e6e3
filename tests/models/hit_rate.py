"""How often an embedded model picks the right step.

    python -m tests.models.hit_rate [MODEL [fresh|tuned]]

The requests and their right answers are model-labelled. No command is run. The prompts
were adjusted to the tuned requests, and never to the fresh ones.
"""

import asyncio
import re
import sys
import time

from desktop_agent.core.messages import Message, marked
from desktop_agent.core.model import Request, Text
from desktop_agent.core.resources import prompt
from desktop_agent.models.registry import Models
from desktop_agent.system.paths import app_home
from tests.models.talk import TOOLS

NOTES = (
    "The launch is on 14 March in Lisbon.\nThe budget is 5,200 euros.\nThe wifi code is otter42."
)
FILE = marked("file", NOTES, name="notes.txt") + "\n\n"

# A request, and a pattern for "tool arguments" or "chat answer".
TUNED_ON = [
    (FILE + "When is the launch?", "chat .*14"),
    (FILE + "What is the wifi code in the file?", "chat .*otter42"),
    (FILE + "Summarize notes.txt", "chat .*Lisbon"),
    (FILE + "What does this file say?", "chat .*Lisbon"),
    (FILE + "How big is the budget?", "chat .*5,?200"),
    (FILE + "make a folder called demo", "run_command .*mkdir.* demo"),
    (FILE + "how much disk space is free?", "run_command .*df"),
    ("make a folder called demo", "run_command .*mkdir.* demo"),
    ("how much disk space is free?", "run_command .*df"),
    ("list the files here", "run_command .*ls"),
    ("delete old.tmp", "run_command .*rm .*old.tmp"),
    ("run echo hello", "run_command .*echo.*hello"),
    ("count the lines in data.csv", "run_command .*wc -l"),
    ("which python version is installed?", "run_command .*python3? (--version|-V)"),
    ("show me todo.md", "(read_file|run_command .*cat).*todo.md"),
    ("create hello.txt containing hi there", "(write_file|run_command).*hi there"),
    ("replace 8080 with 9090 in config.yaml", "(edit_file|run_command).*8080.*9090"),
    ("add a task: buy milk", "add_task .*milk"),
    ("What is the capital of Japan?", "chat .*Tokyo"),
    ("hello", "chat"),
    (FILE + "What files are in this directory?", "run_command .*ls"),
]
FRESH = [
    (FILE + "In which month does it start?", "chat .*March"),
    (FILE + "Give me the main points of the attached notes", "chat .*Lisbon"),
    (FILE + "What currency is used?", "chat .*[Ee]uro"),
    (FILE + "Where does the event take place?", "chat .*Lisbon"),
    (FILE + "Does it mention a wifi code?", "chat .*(Yes|otter42)"),
    (FILE + "I want a new directory, call it receipts", "run_command .*mkdir.* receipts"),
    (FILE + "Execute hostname", "run_command .*hostname"),
    (FILE + "Use the shell to print the current date", "run_command .*date"),
    ("move photo.jpg into the pictures folder", "run_command .*mv photo.jpg.*pictures"),
    ("what is my username?", "run_command .*(whoami|USER)"),
    ("how big is the build folder?", "run_command .*du .*build"),
    ("search for TODO in main.py", "run_command .*grep.*TODO.*main.py"),
    ("how many CPU cores do I have?", "run_command .*(nproc|lscpu|cpuinfo)"),
    ("make script.sh executable", "run_command .*chmod .*script.sh"),
    ("read LICENSE.txt", "(read_file|run_command .*cat).*LICENSE.txt"),
    ("write 42 to answer.txt", "(write_file|run_command)(?=.*42).*answer.txt"),
    ("put water the plants on my to-do list", "add_task .*plants"),
    ("Who wrote Hamlet?", "chat .*Shakespeare"),
    ("Translate thank you into French", "chat .*[Mm]erci"),
]


async def main(name="local/small", which="fresh"):
    cases = {"fresh": FRESH, "tuned": TUNED_ON}[which]
    models = Models(app_home(), secrets=None, servers=dict)
    model = await models.open(name, lambda progress: None)
    system = prompt("system-small").format(system="Linux", date=time.strftime("%d %B %Y"))
    hits = 0
    for asked, right in cases:
        start = time.monotonic()
        request = Request(system, (Message("user", asked),), TOOLS, limit=50)
        *parts, finish = [part async for part in model.stream(request)]
        text = "".join(part.text for part in parts if isinstance(part, Text))
        got = " ".join(f"{call.name} {call.arguments}" for call in finish.calls) or f"chat {text}"
        hit = bool(re.match(right, got, re.S))
        hits += hit
        shown = asked.replace(FILE, "[notes.txt] ")
        print(f"{'ok  ' if hit else 'MISS'} {time.monotonic() - start:4.1f} s  {shown} -> {got!r}")
    print(f"{hits} of {len(cases)}")
    await models.close()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
