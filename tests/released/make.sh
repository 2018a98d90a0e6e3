#!/bin/sh
# Usage: make.sh CHECKOUT. Has that checkout, with its own .venv, write the fixture beside this file.
# It runs as a user named "user" with no network, so that nothing of the machine is stored.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
checkout=$(cd "$1" && pwd)
python=$("$checkout/.venv/bin/python" -c 'import sys; print(sys.base_prefix)')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/user"
bwrap --unshare-all --uid 1000 --gid 1000 --hostname computer --die-with-parent \
    --ro-bind /usr /usr --ro-bind /etc /etc --ro-bind /bin /bin --ro-bind /lib /lib \
    --ro-bind-try /lib64 /lib64 --dev /dev --proc /proc --tmpfs /tmp \
    --ro-bind "$python" "$python" --ro-bind "$checkout" "$checkout" --ro-bind "$here" /maker \
    --bind "$scratch" /home --chdir /home/user --clearenv --setenv HOME /home/user \
    --setenv PATH /usr/bin:/bin --setenv LANG C.UTF-8 --setenv PYTHONPATH "$checkout" \
    --setenv PYTHON_KEYRING_BACKEND keyring.backends.fail.Keyring \
    "$checkout/.venv/bin/python" /maker/make.py.txt
cp "$scratch/user.tar.xz" "$scratch/expected.json" "$here"
