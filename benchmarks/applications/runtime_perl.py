"""Runs a Perl application from Debian's packages."""

import sysconfig
from pathlib import Path

from benchmarks.applications.runtimes import Environment, Runtime, run, unpack

_PARTS = ("perl-base", "perl-modules-5.36", "libperl5.36", "libdbi-perl", "libdbd-pg-perl")


class Perl(Runtime):
    """Debian 12's packages, only unpacked. Hashes have the same order in every run."""

    suffix = "pl"

    def __init__(self, *packages: str) -> None:
        super().__init__(*packages, *_PARTS)

    def install(self, folder: Path) -> None:
        unpack(self.packages, folder)

    def execute(self, script: Path, folder: Path, database: Environment) -> None:
        root = folder / "root"
        native = root / "usr/lib" / sysconfig.get_config_var("MULTIARCH")
        libraries = (
            *(native / "perl5/5.36", root / "usr/share/perl5", native / "perl-base"),
            *(native / "perl/5.36", root / "usr/share/perl/5.36"),
        )
        environment = {
            **database,
            "PERL5LIB": ":".join(map(str, libraries)),
            "PERL_HASH_SEED": "0",
            "UNPACKED": str(root),
            "LD_LIBRARY_PATH": str(native),
            "LANG": "C.UTF-8",
            "TZ": "UTC",
        }
        run(root / "usr/bin/perl", script, folder=folder, environment=environment)
