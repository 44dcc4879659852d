"""A real git repository that holds a Supabase project."""

import hashlib
import json
import os
import subprocess

from scanner.rollout.values import MIGRATIONS


class Repository:
    """The work tree is `folder/repository`, so that `folder` can hold what is outside it."""

    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "repository"
        self.root.mkdir(parents=True)
        self.git("init", "--quiet", "--template=", "--initial-branch=main")

    def git(self, *arguments):
        environment = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")}
        environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        settings = ["user.name=test", "user.email=test@example.com", "maintenance.auto=false"]
        return subprocess.run(
            ["git", *(word for setting in settings for word in ("-c", setting)), *arguments],
            cwd=self.root,
            env=environment,
            check=True,
            capture_output=True,
            encoding="utf-8",
        ).stdout.strip()

    def write(self, files):
        """None deletes a file."""
        for name, text in files.items():
            path = self.root / name
            if text is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text.encode())

    def commit(self, files):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=Change files")
        return self.git("rev-parse", "HEAD")

    def manifest(self, base, project="."):
        """A correct manifest for base..HEAD, written outside the work tree."""
        folder = self.root / project / MIGRATIONS
        options = ["--name-only", "--no-renames", "--diff-filter=A", "-z"]
        added = self.git("diff", *options, base, "HEAD", "--", str(folder)).split("\0")
        paths = [self.root / name for name in sorted(added) if name.endswith(".sql")]
        content = {
            "version": 1,
            "baseSha": base,
            "headSha": self.git("rev-parse", "HEAD"),
            "migrations": [
                {"name": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
                for path in paths
            ],
        }
        path = self.folder / "release.json"
        path.write_text(json.dumps(content))
        return path
