"""A wrapper for git in a sandbox that hides secrets, since git stops at an unreadable file.

git works on a copy of the index in which those files are marked as unchanged, so that a command
which is killed leaves no such mark in the real one.
"""

from desktop_agent.system.paths import SECRET_FOLDERS

FOLDER = "/.confined"  # first on the PATH
_SCRIPT = r"""#!%(bash)s
PATH=${PATH//'%(folder)s:'}
[[ $1 == --no-pager ]] && shift
[[ $1 =~ ^(add|commit|diff|status)$ && ! $GIT_INDEX_FILE ]] || exec git "$@"
top=$(git rev-parse --show-toplevel 2>/dev/null) || exec git "$@"
hidden() {
    git -C "$top" ls-files -z "$@" | while IFS= read -rd '' name; do
        [[ -c $top/$name || /$name =~ /(%(folders)s)/ ]] && printf '%%s\0' "$name"
    done
}
mark() { git -C "$top" update-index -z "$1" --stdin <"$own/tracked"; }
own=$(mktemp -d) || exit
trap 'rm -r "$own"' EXIT
hidden --others --exclude-standard | sed -z 's/[^[:alnum:]/]/\\&/g; s|^|/|' | tr '\0' '\n' \
    >"$own/ignored"
hidden --modified >"$own/tracked"
if [[ -s $own/tracked ]]; then
    index=$(git rev-parse --absolute-git-dir)/index
    export GIT_INDEX_FILE=$own/index
    cp -p "$index" "$own/index" && mark --assume-unchanged || exit
fi
if [[ -s $own/tracked || -s $own/ignored ]]; then
    echo "[Secret files are hidden here, so git leaves out any change to them.]" >&2
fi
git -c core.excludesFile="$own/ignored" "$@"
code=$?
if [[ $GIT_INDEX_FILE && $1 =~ add|commit ]]; then
    mark --no-assume-unchanged && (set -C; cat "$own/index" >"$index.lock") &&
        touch -r "$own/index" "$index.lock" && mv "$index.lock" "$index" || exit
fi
exit $code
"""


def script(bash: str) -> bytes:
    folders = "|".join(sorted(SECRET_FOLDERS)).replace(".", r"\.")
    return (_SCRIPT % {"bash": bash, "folder": FOLDER, "folders": folders}).encode()
