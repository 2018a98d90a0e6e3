"""Build the Debian package into dist/. Run it with the checkout's Python; it needs dpkg-dev.

The package holds a copy of the system's Python and an environment like that of ./run, so scripts
and plugins have a whole Python with no download. It runs on the distribution that built it, and on
later ones.
"""

import gzip
import hashlib
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

from uv import find_uv_bin

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
NAME = "desktop-agent"
HOME = Path("/usr/lib", NAME)
PYTHON = Path("/usr/bin/python3").resolve()
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]

# Some of these would tie the package to libraries that later distributions have dropped.
_UNUSED_STANDARD = (
    *("__pycache__", "config-*", "EXTERNALLY-MANAGED", "sitecustomize.py", "test", "_*test*.so"),
    *("ensurepip", "distutils", "idlelib", "lib2to3", "tkinter", "turtle*", "_tkinter.*"),
    *("_dbm.*", "_gdbm.*", "nis.*", "xx*.so"),
)
# Qt's plugins for GTK and printing are loaded only where the system has those.
_OPTIONAL = ("libqgtk3.so", "libcupsprintersupport.so")


def run(*command, **options):
    words = list(map(str, command))
    return subprocess.check_output(words, stdin=subprocess.DEVNULL, text=True, **options).strip()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = content.read_bytes() if isinstance(content, Path) else content.encode()
    path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)


def copy_python(prefix):
    unused = shutil.ignore_patterns(*_UNUSED_STANDARD)
    shutil.copytree(Path("/usr/lib", PYTHON.name), prefix / "lib" / PYTHON.name, ignore=unused)
    (prefix / "bin").mkdir()
    return shutil.copy(PYTHON, prefix / "bin")


def install_app(app, python, source):
    uv = (find_uv_bin(), "--quiet", "--system-certs")
    run(*uv, "venv", "--no-project", "--python", python, app)
    wheels = ("--only-binary", ":all:", "--no-binary", NAME, "--link-mode", "copy")
    pins = ("--constraint", "packaging/constraints.txt")
    run(*uv, "pip", "install", "--python", app, *wheels, *pins, ".[telegram]", cwd=source)
    for script in ("trim.py", "preinstall.py"):
        run(app / "bin/python", source / "packaging" / script)


def relocate(home):
    """Make the environment work at `HOME`, and drop what only its making needed."""
    app, programs = home / "app", home / "app/bin"
    for path in programs.iterdir():
        if path.name not in (NAME, "uv"):
            path.unlink()
    for pattern in (".gitignore", "CACHEDIR.TAG", "lib64", "**/.*lock", "**/direct_url.json"):
        for path in list(app.glob(pattern)):
            path.unlink()
    for scripts in list(app.glob(f"{NAME}-libraries/*/bin")):
        shutil.rmtree(scripts)
    (programs / "python").symlink_to(f"../../python/bin/{PYTHON.name}")
    put(app / "pyvenv.cfg", f"home = {HOME}/python/bin\ninclude-system-site-packages = false\n")
    start = "import sys\n\nfrom desktop_agent.cli import main\n\nsys.exit(main())\n"
    put(programs / NAME, f"#!{HOME}/app/bin/python -P\n{start}")


def compile_modules(home, stage):
    """Users cannot write there, so what is not compiled now is compiled at each start."""
    for cache in list(home.rglob("__pycache__")):
        shutil.rmtree(cache)
    names = ("-s", stage, "-p", "/", "--invalidation-mode", "unchecked-hash")
    # Some libraries hold templates that are named like modules, and cannot be compiled.
    subprocess.run([PYTHON, "-m", "compileall", "-qq", "-j0", *names, home], check=False)


def add_system_files(stage, source, maintainer):
    share, docs = stage / "usr/share", stage / "usr/share/doc" / NAME
    (stage / "usr/bin").mkdir()
    (stage / "usr/bin" / NAME).symlink_to(f"../lib/{NAME}/app/bin/{NAME}")
    put(share / f"applications/{NAME}.desktop", source / f"packaging/{NAME}.desktop")
    put(share / f"icons/hicolor/scalable/apps/{NAME}.svg", source / "resources/icons/app.svg")
    put(share / f"man/man1/{NAME}.1.gz", HERE / f"{NAME}.1")
    put(share / NAME / "apparmor", HERE / "apparmor")
    put(share / "lintian/overrides" / NAME, HERE / "lintian-overrides")
    for page in (source / "docs").glob("*.md"):
        put(docs / "docs" / page.name, page)
    others = f"Python and the libraries have their own licences, beside them in {HOME}."
    put(docs / "copyright", f"{(source / 'LICENSE').read_text('utf-8')}\n{others}\n")
    date = run("git", "log", "-1", "--format=%cd", "--date=rfc", cwd=source)
    entry = f"{NAME} ({VERSION}) stable; urgency=medium\n\n  * Release {VERSION}.\n\n"
    put(docs / "changelog.gz", f"{entry} -- {maintainer}  {date}\n")


def needed_libraries(home, scratch):
    """The Depends that the compiled files call for."""
    files = [path for path in home.rglob("*.so*") if path.name not in _OPTIONAL]
    own = {f"-l{path.parent}" for path in files}
    files.append(home / "python/bin" / PYTHON.name)
    put(scratch / "debian/control", "")
    options = ("-O", "--warnings=0", "--ignore-missing-info", *own)
    return run("dpkg-shlibdeps", *options, *files, cwd=scratch).partition("=")[2]


def add_control_files(stage, **fields):
    files = [path for path in stage.rglob("*") if path.is_file() and not path.is_symlink()]
    sums = (f"{hashlib.md5(p.read_bytes()).hexdigest()}  {p.relative_to(stage)}\n" for p in files)
    put(stage / "DEBIAN/md5sums", "".join(sorted(sums)))
    size = run("du", "-sk", stage).split()[0]
    control = Template((HERE / "control").read_text("utf-8"))
    put(stage / "DEBIAN/control", control.substitute(fields, version=VERSION, size=size))
    for name in ("postinst", "prerm", "triggers"):
        put(stage / "DEBIAN" / name, HERE / name)


def set_modes(stage):
    """Wheels come with all sorts."""
    for path in (stage, *stage.rglob("*")):
        if not path.is_symlink():
            program = path.parent.name == "bin" or path.name in ("postinst", "prerm")
            path.chmod(0o755 if path.is_dir() or program else 0o644)


def build(folder):
    """Package the last commit into this folder, and return the file."""
    architecture = run("dpkg", "--print-architecture")
    package = folder / f"{NAME}_{VERSION}_{architecture}.deb"
    with TemporaryDirectory() as temporary:
        source, stage = Path(temporary, "source"), Path(temporary, "stage")
        run("git", "clone", "--quiet", ROOT, source)
        maintainer = run("git", "log", "-1", "--format=%an <%ae>", cwd=source)
        home = stage / HOME.relative_to("/")
        install_app(home / "app", copy_python(home / "python"), source)
        relocate(home)
        compile_modules(home, stage)
        add_system_files(stage, source, maintainer)
        (stage / "DEBIAN").mkdir()  # by which dpkg-shlibdeps knows the package's root
        needed = needed_libraries(home, Path(temporary))
        add_control_files(stage, architecture=architecture, maintainer=maintainer, libraries=needed)
        set_modes(stage)
        folder.mkdir(exist_ok=True)
        run("dpkg-deb", "--root-owner-group", "--build", stage, package)
    return package


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(__doc__)
    print(build(ROOT / "dist"))
