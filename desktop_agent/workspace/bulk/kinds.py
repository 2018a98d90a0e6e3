"""The kinds that files are sorted by, and the files that rules leave alone."""

import os
import stat
from collections.abc import Container
from typing import Literal

from desktop_agent.system.paths import is_secret_name

Kind = Literal[
    "Documents", "Spreadsheets", "Slides", "Pictures", "Audio", "Videos", "Archives", "Installers",
    "Code", "Other",
]  # fmt: skip

_EXTENSIONS: dict[Kind, str] = {
    "Documents": "pdf doc docx docm odt rtf txt md pages epub mobi djvu tex xps eml msg",
    "Spreadsheets": "xls xlsx xlsm xlsb ods csv tsv numbers",
    "Slides": "ppt pptx pptm pps ppsx odp",
    "Pictures": "jpg jpeg jfif png gif webp bmp tif tiff heic heif avif svg ico psd xcf dng cr2 "
    "cr3 nef arw raf orf",
    "Audio": "mp3 wav flac ogg oga opus m4a m4b aac aif aiff wma mid",
    "Videos": "mp4 m4v mov mkv webm avi wmv flv mpg mpeg 3gp mts",
    "Archives": "zip rar 7z tar gz tgz bz2 xz zst",
    "Installers": "exe msi msix dmg pkg deb rpm appimage apk flatpakref snap iso",
    "Code": "py ipynb js ts jsx tsx html htm css json xml yaml yml toml sh ps1 bat c h cpp cs java "
    "go rs rb php sql",
}
_KINDS = {extension: kind for kind, names in _EXTENSIONS.items() for extension in names.split()}
_UNFINISHED = (".crdownload", ".part", ".partial", ".download", ".opdownload", ".aria2", ".!qb")
_BUNDLES = (".app", ".photoslibrary", ".pages", ".numbers", ".rtfd")  # folders that act as a file


def split_name(name: str) -> tuple[str, str]:
    """A name's stem, and its extension with the dot. `.tar.gz` counts as one."""
    stem, extension = os.path.splitext(name)
    if stem.lower().endswith(".tar"):
        return stem[:-4], stem[-4:] + extension
    return stem, extension


def kind_of(name: str) -> Kind:
    return _KINDS.get(os.path.splitext(name)[1][1:].lower(), "Other")


def is_link(status: os.stat_result) -> bool:
    """Whether it is a symbolic link, or one of Windows's junctions."""
    return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == 0xA0000003


def is_folder(status: os.stat_result) -> bool:
    return stat.S_ISDIR(status.st_mode) and not is_link(status)


def why_left_alone(path: str, status: os.stat_result, neighbours: Container[str]) -> str:
    """What this is, if a rule must neither take it nor look into it."""
    name = os.path.basename(path)
    marked = getattr(status, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_HIDDEN
    marked |= getattr(status, "st_flags", 0) & stat.UF_HIDDEN
    if marked or name.startswith((".", "~$")) or name.lower() in ("desktop.ini", "thumbs.db"):
        return "hidden item"
    if is_secret_name(name):
        return "secrets file"
    # Some browsers hold the final name with an empty file, beside the part that is growing.
    if name.lower().endswith(_UNFINISHED) or any(name + end in neighbours for end in _UNFINISHED):
        return "unfinished download"
    if is_link(status):
        return "link"
    if not is_folder(status):
        return "" if stat.S_ISREG(status.st_mode) else "special file"
    whole = name.lower().endswith(_BUNDLES) or os.path.lexists(os.path.join(path, ".git"))
    return "app or project folder" if whole else ""
