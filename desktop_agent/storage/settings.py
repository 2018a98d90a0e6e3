"""Each setting, declared once. The settings page and the reference are made from these."""

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class About:
    section: str
    label: str
    help: str = ""
    choices: tuple[str, ...] = ()
    least: float = 0
    most: float = 10**9
    portable: bool = False  # travels with a saved agent, so it must grant nothing


def setting(default: T, section: str, label: str, help: str = "", **more: Any) -> T:
    return field(default=default, metadata={"about": About(section, label, help, **more)})


@dataclass(frozen=True)
class Settings:
    theme: str = setting("system", "General", "Appearance", choices=("system", "light", "dark"))
    log_level: str = setting(
        "warning",
        "General",
        "Log level",
        "How much goes into desktop-agent.log.",
        choices=("debug", "info", "warning", "error"),
    )
    token_warning: int = setting(
        50_000,
        "General",
        "Warn above",
        "Tokens in one request to a paid model. 0 never warns.",
        portable=True,
    )
    memory_limit: int = setting(
        50,
        "Memory",
        "Unpinned files",
        "With more than this in a conversation, the oldest is dropped.",
        least=1,
        portable=True,
    )
    line_numbers: bool = setting(
        False, "Memory", "Line numbers", "Number the lines that the model reads.", portable=True
    )
    search_by_meaning: bool = setting(
        False,
        "Memory",
        "Search by meaning",
        "Also finds passages that use other words or another language. It downloads a model of "
        "220 MB, which runs on this computer.",
    )
    search_history: bool = setting(
        True,
        "Memory",
        "Search earlier conversations",
        "The model can look up what was said before. You are asked before a cloud model gets "
        "anything that was said to a local one.",
    )
    tool_output_limit: int = setting(
        40_000,
        "Commands",
        "Output limit",
        "Characters of one result that the model gets. The head and the tail are kept.",
        least=200,
        portable=True,
    )
    ask_read_only: bool = setting(
        False,
        "Commands",
        "Ask before read-only commands",
        "Otherwise commands such as ls and git status run unasked, in a sandbox where they can "
        "only read the workspace.",
    )
    show_code: bool = setting(
        False,
        "Commands",
        "Show the code of commands",
        "Otherwise it is folded beneath the outcome. An approval still shows it if that is "
        "dangerous or not known.",
    )
    unconfined: bool = setting(
        False,
        "Commands",
        "Run approved steps without a sandbox",
        "Only where this system has no sandbox: commands then run unasked with all your rights, "
        "and can read, change or send anything that you can.",
    )
    auto_send: bool = setting(
        False, "Voice", "Send when I let go", "Otherwise the words wait in the message box."
    )
    read_aloud: bool = setting(False, "Voice", "Read every reply aloud")
    notify: bool = setting(
        True, "Desktop", "Notify me", "When a run finishes or needs you while you are elsewhere."
    )
    keep_in_tray: bool = setting(
        False,
        "Desktop",
        "Keep running in the tray",
        "Closing the window then hides it, as it does while there are schedules. Where there is "
        "no tray, it still quits.",
    )
    quick_ask_keys: str = setting(
        "", "Desktop", "Quick ask from anywhere", "Keys such as Ctrl+Alt+Space. Empty is off."
    )
    talk_keys: str = setting(
        "",
        "Desktop",
        "Talk from anywhere",
        "Hold these keys and speak: your words are typed in the program in front. Empty is off.",
    )
    browser: str = setting(
        "",
        "Browser",
        "Program",
        "The path of Chrome, Edge or Chromium. Empty uses the one that is installed.",
    )
    cost_cap: float = setting(
        5.0,
        "Goals",
        "Cost cap",
        "US dollars for one message or goal, after which the run pauses. 0 is no cap.",
    )
    tasks_at_once: int = setting(8, "Goals", "Tasks side by side", least=1, most=64, portable=True)

    # Set through pages of their own.
    model: str = ""
    effort: str = ""  # of reasoning, as last chosen in the picker
    meaning_offered: bool = False
    servers: dict[str, str] = field(default_factory=dict)  # provider: address
    server_options: dict[str, dict[str, Any]] = field(default_factory=dict)  # by address
    microphone: str = ""
    recogniser: str = "base"
    language: str = "auto"
    voice: str = "ljspeech"
    cloud_recognition_model: str = ""  # each of these three: empty is the catalogue's
    cloud_voice_model: str = ""
    image_model: str = ""
    auto_models: list[str] = field(default_factory=list)  # that "Auto" chooses among
    agents: dict[str, dict[str, Any]] = field(default_factory=dict)  # see profiles.py
    about_me: str = ""
    prompts: dict[str, str] = field(default_factory=dict)  # saved prompts, by name
    projects: dict[str, dict[str, Any]] = field(default_factory=dict)  # see projects.py
    keyed: list[str] = field(default_factory=list)  # addresses with a key in the keyring
    permissions: list[dict[str, str]] = field(default_factory=list)
    workspace: str = ""  # these two: what the window's new conversations begin with
    folders: list[str] = field(default_factory=list)
    window: dict[str, Any] = field(default_factory=dict)  # size, panels, last conversation


ABOUT: dict[str, About] = {f.name: f.metadata["about"] for f in fields(Settings) if f.metadata}
