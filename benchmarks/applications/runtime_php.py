"""Runs a PHP application from Debian's packages."""

import sysconfig
from pathlib import Path

from benchmarks.applications.runtimes import Environment, Runtime, run, unpack

_PARTS = ("cli", "common", "intl", "mbstring", "pgsql", "xml")
_EXTENSIONS = (
    *("ctype", "dom", "fileinfo", "iconv", "intl", "mbstring"),
    *("pgsql", "posix", "simplexml", "tokenizer", "xml", "xmlreader"),
)


class Php(Runtime):
    """Debian 12's packages, only unpacked. The machine's own PHP settings are not read."""

    suffix = "php"

    def __init__(self, *packages: str, settings: tuple[str, ...] = ()) -> None:
        """`settings` are further lines of php.ini."""
        super().__init__(*packages, *(f"php8.2-{part}" for part in _PARTS))
        self.settings = settings

    def install(self, folder: Path) -> None:
        unpack(self.packages, folder)

    def execute(self, script: Path, folder: Path, database: Environment) -> None:
        root = folder / "root"
        settings = (
            f'extension_dir = "{root}/usr/lib/php/20220829"',
            *(f"extension = {name}" for name in _EXTENSIONS),
            *self.settings,
        )
        (folder / "php.ini").write_text("\n".join(settings))
        environment = {
            **database,
            "PHPRC": str(folder),
            "PHP_INI_SCAN_DIR": "",
            "UNPACKED": str(root),
            "LD_LIBRARY_PATH": f"{root}/usr/lib/{sysconfig.get_config_var('MULTIARCH')}",
            "LANG": "C.UTF-8",
            "TZ": "UTC",
        }
        run(root / "usr/bin/php8.2", script, folder=folder, environment=environment)
