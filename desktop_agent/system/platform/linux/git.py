"""A wrapper for git in a sandbox, where some files of a repository are hidden.

git would stop at a secret that it cannot read, and take the files outside the workspace for
deleted. So it works on a copy of the index in which both are marked as unchanged; a command that
is killed leaves no such mark in the real one. Without the wrapper, git does not find a repository
above the workspace at all, since its search ends at a mount.
"""

from shlex import quote

from desktop_agent.system.paths import SECRET_FOLDERS

VISIBLE = "DESKTOP_AGENT_FOLDERS"  # the variable that lists the workspace's folders, one to a line
_SCRIPT = r"""#!%(bash)s
PATH=${PATH//%(folder)s}
export GIT_DISCOVERY_ACROSS_FILESYSTEM=1
options=()
while [[ $1 == -* ]]; do
    [[ $1 =~ ^(-[Cc]|--git-dir|--work-tree|--namespace)$ ]] && options+=("$1") && shift
    options+=("$1") && shift
done
run() { git "${options[@]}" "$@"; }
as_it_is() { exec git "${options[@]}" "$@"; }
ask() { echo "[$1 Run it with full_access=true, and the user is asked.]" >&2; }
[[ $1 =~ ^(|init|clone|config|log|show|rev-parse|rev-list|cat-file|branch)$ ]] && as_it_is "$@"
top=$(run rev-parse --show-toplevel 2>/dev/null) || as_it_is "$@"

words=("$@")
if meaning=$(run config "alias.$1"); then
    read -ra words <<<"$meaning"
    words+=("${@:2}")
fi
verb=${words[0]} rest=" ${words[*]:1} "

partial=yes inside=() outside=(.)
while IFS= read -r folder; do
    [[ $top/ == "$folder"/* ]] && partial=
    [[ $folder == "$top"/* ]] || continue
    inside+=(":(literal)${folder#"$top"/}") outside+=(":(exclude,literal)${folder#"$top"/}")
done <<<"$%(visible)s"
((${#inside[@]})) || partial=

changes_the_whole_tree() {
    case $verb in
    checkout | switch) [[ ! $rest =~ ^\ (-q\ )?-[bc]\ [^\ ]+\ $ && $verb$rest != checkout*" -- "?* ]] ;;
    reset) [[ $rest =~ \ --(ha|me|k) ]] ;;
    stash | worktree | submodule) [[ ! $rest =~ ^\ (list|show|status)\  && $verb$rest != "submodule  " ]] ;;
    merge | rebase | pull | cherry-pick | revert | am | bisect | read-tree | sparse-checkout | [-!]*) ;;
    *) false ;;
    esac
}
if [[ $partial ]] && changes_the_whole_tree; then
    ask "git $1 can change files of the repository that lie outside the workspace."
    exit 1
fi

hooks_are_hidden() {
    local hooks hook
    hooks=$(run rev-parse --path-format=absolute --git-path hooks)
    for hook in "$hooks"/*; do [[ -L $hook && ! -e $hook ]] && return; done
    [[ ! -e $hooks && ($partial || $hooks != "$top"/*) ]] && run config core.hooksPath >/dev/null
}
if [[ $verb == commit ]] && hooks_are_hidden; then
    ask "This repository's hooks lie outside the workspace, and git would skip them."
    exit 1
fi

tree() { run -C "$top" "$@"; }
is_closed() { [[ -f $1 && ! -L $1 ]] && ! { : <"$1"; } 2>/dev/null; }
hidden() {
    tree ls-files -z "$@" | while IFS= read -rd '' name; do
        [[ -c $top/$name || /$name =~ /(%(folders)s)/ ]] || is_closed "$top/$name" || continue
        printf '%%s\0' "$name"
    done
}
skipped() { tree ls-files -zt | sed -zn 's/^S //p' | LC_ALL=C sort -z; }
mark() { [[ ! -s $own/$2 ]] || tree update-index -z "$1" --stdin <"$own/$2"; }
own=$(mktemp -d) || exit
trap 'rm -r "$own"' EXIT
index=$(run rev-parse --path-format=absolute --git-path index)

if [[ $partial ]]; then
    tree ls-files -z -- "${outside[@]}" >"$own/unseen" && skipped >"$own/theirs" || exit
fi
if [[ $verb =~ ^(add|commit|diff|status)$ ]]; then
    hidden --others --exclude-standard | sed -z 's/[^[:alnum:]/]/\\&/g; s|^|/|' | tr '\0' '\n' \
        >"$own/untracked"
    hidden --modified -- ${partial:+"${inside[@]}"} >"$own/tracked"
fi
if [[ -s $own/tracked || -s $own/untracked ]]; then
    echo "[Secret files are hidden here, so git leaves out any change to them.]" >&2
fi
if [[ -s $own/untracked ]]; then
    ignored=$(run config --type=path core.excludesFile)
    { (cd "$top" && cat "$ignored") 2>/dev/null; echo; cat "$own/untracked"; } >"$own/ignored"
    options+=(-c core.excludesFile="$own/ignored")
fi
if [[ -s $own/tracked || -s $own/unseen ]]; then
    export GIT_INDEX_FILE=$own/index
    cp -p "$index" "$own/before" && cp -p "$own/before" "$own/index" &&
        mark --assume-unchanged tracked && mark --skip-worktree unseen &&
        cp "$own/index" "$own/marked" || exit
fi

run "$@"
code=$?

if [[ -e $own/marked && ! $verb =~ ^(status|diff)$ ]] && ! cmp -s "$own/marked" "$own/index"; then
    [[ $partial ]] && skipped | LC_ALL=C comm -z23 - "$own/theirs" >"$own/unseen"
    mark --no-assume-unchanged tracked && mark --no-skip-worktree unseen &&
        (set -C; cat "$own/index" >"$index.lock") || exit
    if ! cmp -s "$own/before" "$index"; then
        rm "$index.lock"
        echo "[Another program changed git's index meanwhile, and that stands. See git status.]" >&2
        exit 1
    fi
    touch -r "$own/index" "$index.lock" && mv "$index.lock" "$index" || exit
fi
if ((code)) && [[ $verb =~ ^(commit|tag|merge|rebase|revert|cherry-pick)$ ]]; then
    [[ $verb == tag ]] && signed=tag || signed=commit
    if [[ $(run config --type=bool $signed.gpgSign) == true ]]; then
        ask "The user signs each $signed, and no confined command can reach their key."
    fi
fi
exit $code
"""  # noqa: E501 (a shell script)


def script(bash: str, folder: str) -> bytes:
    """The wrapper, for a `folder` that is first on the PATH."""
    folders = "|".join(sorted(SECRET_FOLDERS)).replace(".", r"\.")
    names = {"bash": bash, "folder": quote(f"{folder}:"), "folders": folders, "visible": VISIBLE}
    return (_SCRIPT % names).encode()
