"""Installs an application into a folder of its own, and runs a script inside it."""

import os
import subprocess
import sys
import sysconfig
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

Environment = Mapping[str, str]
_ARCH = sysconfig.get_config_var("MULTIARCH")


def run(*command: str | Path, folder: Path, environment: Environment | None = None) -> str:
    """What the command printed. The caller's own database settings are kept from it."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SCANNER_", "PG"))}
    done = subprocess.run(
        command,
        cwd=folder,
        env={**inherited, **(environment or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
    return done.stdout


def unpack(packages: tuple[str, ...], folder: Path) -> None:
    """Debian's packages, and what they need that the machine lacks, go to `folder/root`."""
    archives, root = folder / "archives", folder / "root"
    (archives / "partial").mkdir(parents=True)
    run(
        *("apt-get", "install", "--yes", "--download-only", "--reinstall"),
        *("--no-install-recommends", "-o", "Debug::NoLocking=1"),
        *("-o", f"Dir::Cache::archives={archives}", *packages),
        folder=folder,
    )
    for archive in sorted(archives.glob("*.deb")):
        run("dpkg-deb", "--extract", archive, root, folder=folder)
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        target = link.readlink()
        if target.is_absolute() and not target.exists():
            link.unlink()
            link.symlink_to(root / target.relative_to("/"))


class Runtime(ABC):
    suffix: str

    def __init__(self, *packages: str) -> None:
        self.packages = packages

    @abstractmethod
    def install(self, folder: Path) -> None: ...

    @abstractmethod
    def execute(self, script: Path, folder: Path, database: Environment) -> None:
        """`database` holds libpq's variables."""


class Python(Runtime):
    suffix = "py"

    def __init__(self, *packages: str, newer: tuple[str, ...] = ()) -> None:
        """`newer` are pure wheels that ask for Python 3.12. `packages` must hold what they need."""
        super().__init__(*packages, *newer)
        self.ordinary, self.newer = packages, newer

    def install(self, folder: Path) -> None:
        uv = (sys.executable, "-m", "uv")
        run(*uv, "venv", "--python", sys.executable, "venv", folder=folder)
        install = (*uv, "pip", "install", "--python", "venv/bin/python")
        run(*install, *self.ordinary, folder=folder)
        if self.newer:
            run(*install, "--no-deps", "--python-version", "3.12", *self.newer, folder=folder)

    def execute(self, script: Path, folder: Path, database: Environment) -> None:
        run(folder / "venv/bin/python", "-B", script, folder=folder, environment=database)


class Node(Runtime):
    """No package's install script is run."""

    suffix = "cjs"

    def install(self, folder: Path) -> None:
        (folder / "package.json").write_text('{"private": true}')
        quiet = ("--ignore-scripts", "--no-audit", "--no-fund")
        run("npm", "install", *quiet, *self.packages, folder=folder)

    def execute(self, script: Path, folder: Path, database: Environment) -> None:
        environment = {**database, "NODE_PATH": str(folder / "node_modules"), "TZ": "UTC"}
        run("node", script, folder=folder, environment=environment)


class Ruby(Runtime):
    """Debian 12's packages, and what they need that the machine lacks.

    They are only unpacked, so none of their scripts runs and no service starts.
    """

    suffix = "rb"

    def __init__(self, *packages: str) -> None:
        super().__init__(*packages, "ruby3.1", "libruby3.1")

    def install(self, folder: Path) -> None:
        unpack(self.packages, folder)

    def execute(self, script: Path, folder: Path, database: Environment) -> None:
        root = folder / "root"
        libraries = (
            *("lib/ruby/vendor_ruby", f"lib/{_ARCH}/ruby/vendor_ruby/3.1.0"),
            *("lib/ruby/3.1.0", f"lib/{_ARCH}/ruby/3.1.0"),
        )
        gems = (
            *("share/rubygems-integration/all", "share/rubygems-integration/3.1.0"),
            *(f"lib/{_ARCH}/rubygems-integration/3.1.0", "lib/ruby/gems/3.1.0"),
        )
        paths = {
            name: ":".join(f"{top}/usr/{path}" for top in (root, "") for path in under)
            for name, under in (("RUBYLIB", libraries), ("GEM_PATH", gems))
        }
        paths |= {"UNPACKED": str(root), "LD_LIBRARY_PATH": f"{root}/usr/lib/{_ARCH}"}
        environment = {**paths, **database, "LANG": "C.UTF-8", "TZ": "UTC"}
        run(root / "usr/bin/ruby3.1", script, folder=folder, environment=environment)
