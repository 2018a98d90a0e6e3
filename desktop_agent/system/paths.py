"""Where the app keeps things, and which files deserve care."""

import os
import re
import sys
from fnmatch import translate
from pathlib import Path

import platformdirs

from desktop_agent.core.resources import resource

SECRET_FOLDERS = frozenset({".ssh", ".gnupg", ".aws", ".azure", ".kube", ".password-store"})
_SECRET_NAMES = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass"),
    *(".git-credentials", ".htpasswd", "credentials", "credentials.json", "credentials.toml"),
    *("id_rsa", "id_dsa", "id_ecdsa*", "id_ed25519*", "*.pem", "*.key", "*.p12", "*.pfx"),
    *("*.jks", "*.keystore", "*.kdbx", "*.keyring", "secrets.json", "secrets.y*ml", "secrets.toml"),
    *(".env-*", ".env_*", ".dev.vars", ".secrets", "*.secret", "secrets.ini", "secrets.properties"),
    *(
        "token.json",
        "tokens.json",
        "token.pickle",
        ".token",
        "*.token",
        ".vault-token",
        "auth.json",
    ),
    *("client_secret*.json", "*[-_.]credentials.json", "credentials.y*ml", "credentials.csv"),
    *("service[-_]account*.json", "serviceaccount*.json", "*-adminsdk-*.json", "*accesskeys.csv"),
    *("*.tfstate", "*.tfstate.*", "*.tfvars", "*.tfvars.json", ".terraformrc", "*.tfrc.json"),
    *("kubeconfig", "*.kubeconfig", ".dockercfg", ".s3cfg", ".boto", ".my.cnf", "rclone.conf"),
    *("*.ppk", "*.p8", "*.ovpn", "*.keytab", "*.kdb", "*.1pux", "*.keychain", "*.keychain-db"),
    *("*passwords*.csv", "passwords.txt", "passwords.xls*", "passwords.doc*", "passwords.json"),
    *("logins.csv", "logins.json", "key4.db", "login data", "cookies.sqlite", "cookies.txt"),
    *("bitwarden_*export*", "lastpass*.csv", "1password*.csv", "keepass*.csv", "wallet.dat"),
    *("*recovery[-_ ]codes*.txt", "*backup[-_ ]codes*.txt"),
)
_SECRET = re.compile("|".join(map(translate, _SECRET_NAMES)), re.IGNORECASE)
# What an editor, a backup or a second download adds to a name.
_COPY = re.compile(
    r"(~|#|\.(bak|backup|old|orig|save|sw[op]|tmp))$|^#| \(\d+\)| (- )?copy\b", re.IGNORECASE
)
# Where programs keep their keys, under the person's home.
HOME_SECRETS = (
    *(".ssh", ".aws/credentials", ".kube/config", ".docker/config.json", ".config/gh/hosts.yml"),
    *(".env", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".git-credentials"),
    *(".config/git/credentials", ".cargo/credentials.toml", ".gem/credentials", ".vault-token"),
    *(".config/gcloud/application_default_credentials.json", ".cache/huggingface/token"),
    *(".terraform.d/credentials.tfrc.json", ".config/rclone/rclone.conf", ".s3cfg"),
)
_HARMLESS = (".example", ".sample", ".template", ".dist", ".pub", "cacert.pem")

# Relative to any folder. Another program runs what these hold, later and unconfined.
RUN_LATER = (
    *(".git/hooks", ".git/config", ".git/config.worktree", ".git/commondir", ".git/modules"),
    *(".githooks", ".husky", ".hg/hgrc"),
    *(".envrc", ".vscode/tasks.json", ".vscode/settings.json"),
    *(".bashrc", ".bash_profile", ".zshrc", ".profile", ".gitconfig", ".config/autostart"),
)
_RUN_BY_WINDOWS = re.compile(r"/start menu/programs/startup/|powershell/[^/]*profile\.ps1/")
# git keeps the same things for each worktree, in a folder that stands for its .git.
_WORKTREE = re.compile(r"/\.git/worktrees/[^/]+/")
QUARANTINE_NOTES = (
    "sandbox/watches"  # in the app's home: a note for each confined command that can write
)


def app_home() -> Path:
    """The folder of all settings and data."""
    chosen = os.environ.get("DESKTOP_AGENT_HOME")
    return Path(chosen or platformdirs.user_data_dir("desktop-agent", False)).expanduser().resolve()


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def is_secret_name(name: str) -> bool:
    if name != (plain := _plain(name)) and is_secret_name(plain):
        return True
    original = _COPY.sub("", name)
    secret = _SECRET.match(original) and not original.endswith(_HARMLESS)
    return name.lower() in SECRET_FOLDERS or bool(secret)


def is_secret(path: Path) -> bool:
    return is_secret_name(path.name) or not SECRET_FOLDERS.isdisjoint(_plain_parts(path))


def runs_later(path: Path) -> bool:
    text = _WORKTREE.sub("/.git/", "/".join((*_plain_parts(path), "")))
    listed = any(f"/{name}/" in text for name in RUN_LATER)
    return listed or _plain(path.name).lower() == ".git" or bool(_RUN_BY_WINDOWS.search(text))


def _plain(name: str) -> str:
    """The file that Windows opens for a name: `.env::$DATA` and `.env.` are both `.env`."""
    return name.partition(":")[0].rstrip(". ")


def _plain_parts(path: Path) -> list[str]:
    return [_plain(part).lower() for part in path.parts]


def default_workspace(home: Path, current: Path | None) -> Path:
    """The terminal's folder, unless that would expose the person's home or the app itself."""
    if current is not None:
        current = current.resolve()
        guarded = (Path.home(), home, resource(""), Path(__file__), Path(sys.prefix))
        exposes = any(path.resolve().is_relative_to(current) for path in guarded)
        if not exposes and not current.is_relative_to(home):
            return current
    return (platformdirs.user_documents_path() / "Desktop Agent").resolve()
