"""Which command lines open an app for the person, as opposed to doing work with its program."""

import re
from collections.abc import Sequence

_EVERY_APP = "--new-window --new-tab --wait"
# Programs, and the options with which they still only open something. Any other option may ask for
# work, as `--convert-to` does, and work has to be recorded.
_GROUPS = {
    "xdg-open xdg-email open gio gnome-open kde-open kde-open5 exo-open gtk-launch wslview": (
        "--subject --body --attach --cc --bcc"
    ),
    "code code-insiders codium cursor zed subl": "-n -r -g -w -a --reuse-window --goto --diff",
    "gedit gnome-text-editor kate kwrite mousepad pluma xed geany meld": "--line",
    "idea pycharm": "--line",
    "libreoffice soffice localc lowriter loimpress lodraw": (
        "-o --view --show --calc --writer --impress --draw --norestore --nologo"
    ),
    "firefox chromium chromium-browser google-chrome google-chrome-stable brave-browser "
    "microsoft-edge sensible-browser x-www-browser thunderbird": "--private-window --incognito",
    "evince papers okular atril xreader zathura": "-p --page --page-index --fullscreen",
    "eog loupe gwenview ristretto gimp inkscape krita vlc totem": "--fullscreen",
    "nautilus dolphin thunar nemo caja pcmanfm": "--select",
}
APPS = {
    name: frozenset(f"{options} {_EVERY_APP}".split())
    for names, options in _GROUPS.items()
    for name in names.split()
}
_WORK = re.compile(r"gio (?!(open|launch) )|(code\S*|codium|cursor) (tunnel|serve-web) ")


def opens_app(name: str, arguments: Sequence[str]) -> bool:
    options = {word.partition("=")[0] for word in arguments if word.startswith("-") and word != "-"}
    does_work = _WORK.match(" ".join([name, *arguments[:1], ""]))
    return name in APPS and options <= APPS[name] and not does_work


def waits_for_app(arguments: Sequence[str]) -> bool:
    """Whether the command asks to go on only once the person has closed the file."""
    return not {"--wait", "-w"}.isdisjoint(arguments)
