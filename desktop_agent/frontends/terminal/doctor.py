"""`desktop-agent doctor`: what works on this computer, and how to mend what does not."""

import asyncio
import os
import shutil
from collections.abc import Awaitable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

from desktop_agent.app.app import App
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.events import Event, Failed
from desktop_agent.core.text import counted, visible
from desktop_agent.documents.sources import find_tesseract, require_ocr
from desktop_agent.frontends.terminal import console, doctor_commands
from desktop_agent.models.presets import ENVIRONMENT, PRESETS
from desktop_agent.speech.engines import find_espeak, require_local_speech
from desktop_agent.system.environment import command_environment, withheld_variables
from desktop_agent.system.platform import host
from desktop_agent.system.sandbox import Sandbox
from desktop_agent.system.worker import Worker

PATIENCE = 15.0  # seconds for each check
LEAST_ROOM = 100_000_000  # bytes

_STORAGE = "Make room there and let yourself write, or set DESKTOP_AGENT_HOME to another folder."
_GPU_BUILD = (
    "If this computer has one, install a Vulkan or CUDA build of xllamacpp: "
    "see “Use a graphics card” in docs/internals/models.md."
)


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    probe: Awaitable[str]  # gives what it found, or raises
    mend: str
    needed: bool = False  # or else only one feature is lost


def run() -> int:
    async def main() -> int:
        try:
            app = App(attended=False)
        except OSError as error:
            _tell("broken", "Storage", str(as_problem(error)), _STORAGE)
            return 1
        app.subscribe(_notice)
        try:
            return await _report([*_system(app), *_models(app)])
        finally:
            await app.close()

    return console.run(main)


async def _report(checks: list[Check]) -> int:
    outcomes = [asyncio.create_task(_outcome(check)) for check in checks]
    broken = False
    for check, outcome in zip(checks, outcomes, strict=True):
        if isinstance(found := await outcome, str):
            _tell("ok", check.name, found)
        else:
            _tell("broken" if check.needed else "warning", check.name, str(found), check.mend)
            broken |= check.needed
    return int(broken)


async def _outcome(check: Check) -> str | Problem:
    try:
        return await asyncio.wait_for(check.probe, PATIENCE)
    except TimeoutError:
        return Problem(f"There was no answer within {PATIENCE:g} s.")
    except Exception as error:  # whatever is wrong with one, the others are still told
        return as_problem(error)


def _notice(event: Event) -> None:
    """Print a fault that the app reported as it opened its settings or history."""
    if isinstance(event, Failed):
        _tell("warning", "Storage", event.sentence)


def _tell(state: str, name: str, finding: str, mend: str = "") -> None:
    print(visible(f"{state:9}{name:11} {finding}"), flush=True)
    for line in mend.splitlines():
        print(visible(f"{'':21}{line}"), flush=True)


def _system(app: App) -> list[Check]:
    keyring = "Unlock it, or install one such as GNOME Keyring. Keys can also be set as variables."
    audio = "Connect a microphone and a speaker, and choose them in the system's sound settings."
    ocr = host.install_hint(
        apt="tesseract-ocr", brew="tesseract", winget="UB-Mannheim.TesseractOCR"
    )
    voice = host.install_hint(apt="espeak-ng", brew="espeak-ng", winget="eSpeak-NG.eSpeak-NG")
    return [
        Check("Storage", _storage(app), _STORAGE, needed=True),
        Check("Keyring", _keyring(app), keyring, needed=bool(app.settings.now.keyed)),
        *_commands(app),
        Check("Variables", asyncio.to_thread(_variables), ""),
        Check("Browser", asyncio.to_thread(_browser, app), ""),
        Check("Audio", _audio(), audio),
        Check("Speech", asyncio.to_thread(_speech), "Or choose cloud speech in Settings."),
        Check("Voice", asyncio.to_thread(_voice), voice),
        Check("OCR", asyncio.to_thread(_ocr), ocr),
    ]


async def _storage(app: App) -> str:
    free = await asyncio.to_thread(_room, app.home)
    kept = counted(len(await app.conversations()), "conversation")
    return f"{app.home} holds {kept}; {free / 1e9:.1f} GB is free."


def _room(home: Path) -> int:
    TemporaryFile(dir=home).close()
    if (free := shutil.disk_usage(home).free) < LEAST_ROOM:
        raise Problem(f"Only {free / 1e6:.0f} MB is free in {home}.")
    return free


async def _keyring(app: App) -> str:
    await app.keys.check()
    return "It answers, so keys can be saved."


def _commands(app: App) -> list[Check]:
    sandbox, backend = Sandbox(app.home), host.sandbox
    advice = backend.advice() if backend else ""
    confine = advice or "Approve commands one by one, or see Settings > Commands."
    preview = "" if sandbox.probe() or not backend else backend.upgrade()
    undo = "Make room in the temporary folder, and check that commands start."
    return [
        Check("Sandbox", doctor_commands.confinement(sandbox), confine),
        Check("Preview", doctor_commands.trial_run(sandbox), preview),
        Check("Undo", doctor_commands.undo(), undo),
    ]


def _variables() -> str:
    command_environment()  # which asks the login shell
    names = ", ".join(sorted(withheld_variables()))
    return f"Commands get all but these secrets: {names}." if names else "Commands get them all."


async def _audio() -> str:
    worker = Worker("sound system")  # PortAudio can hang, and prints as it looks for devices
    try:
        return str(await worker.call(f"{__name__}:sound_devices"))
    finally:
        await worker.close()


def sound_devices() -> str:
    try:
        import sounddevice
    except OSError:
        raise Problem("PortAudio is missing; on Debian or Ubuntu, install libportaudio2.") from None
    devices = sounddevice.query_devices()
    counts = {
        noun: sum(device[f"max_{direction}_channels"] > 0 for device in devices)
        for noun, direction in (("microphone", "input"), ("speaker", "output"))
    }
    if lacking := [noun for noun, count in counts.items() if not count]:
        raise Problem(f"PortAudio finds no {' and no '.join(lacking)}.")
    return f"PortAudio finds {' and '.join(counted(n, noun) for noun, n in counts.items())}."


def _speech() -> str:
    require_local_speech()
    return "It can be recognised and spoken without the cloud."


def _voice() -> str:
    return f"The local voices use {find_espeak()}."


def _browser(app: App) -> str:
    from desktop_agent.browser.launch import find_browser

    return f"Websites are used through {find_browser(app.settings.now.browser)}."


def _ocr() -> str:
    require_ocr()
    program = find_tesseract() or "RapidOCR, which is installed when it is first needed"
    return f"Scans and pictures are read with {program}."


def _models(app: App) -> list[Check]:
    chosen = app.settings.now.model
    choose = "Choose a model in the window, or pass --model local/small."
    checks = [Check("Model", _model(app), choose, needed=bool(chosen))]
    if chosen.startswith("local/"):
        checks.append(Check("Graphics card", _graphics_card(), _GPU_BUILD))
    for provider in app.models.providers():
        address = app.settings.now.servers.get(provider, "")
        name, mend = provider, "Check that it is running, and its address and key in Settings."
        if provider == ENVIRONMENT:
            address = os.environ["OPENAI_BASE_URL"]
            name, mend = "Server", "Check that it is running, OPENAI_BASE_URL and OPENAI_API_KEY."
        elif provider in PRESETS and (variable := PRESETS[provider].key_variable):
            mend = f"Check the network, and the key in Settings or {variable}."
        # One that the chosen model does not come from can be down at no cost.
        needed = provider == ENVIRONMENT or "/" not in chosen or chosen.startswith(f"{provider}/")
        checks.append(Check(name, _provider(app, provider, address), mend, needed))
    return checks


async def _model(app: App) -> str:
    if not (chosen := app.settings.now.model):
        raise Problem("No model is chosen yet.")
    if chosen.startswith("local/") and not (entry := app.models.find(chosen)).installed:
        if not entry.repository:
            raise Problem(f"There is no model file at {entry.path}.")
        return f"{chosen} is chosen, and will be downloaded when it is first used."
    return f"{chosen} is chosen."


async def _graphics_card() -> str:
    worker = Worker("doctor")
    try:
        cards = await worker.call("desktop_agent.models.runtime.llama_server:graphics_cards")
    finally:
        await worker.close()
    if not cards:
        raise Problem("The embedded model runs on the processor alone.")
    return f"The embedded model can use {', '.join(cards)}."


async def _provider(app: App, provider: str, address: str) -> str:
    names = await app.models.check(provider, address, None)
    return f"It answers, and offers {counted(len(names), 'model')}."
