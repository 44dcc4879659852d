"""A real streaming standby of a test's server."""

from tests.support.servers import Server


class Standby(Server):
    def __init__(self, primary):
        super().__init__(primary.settings)
        self.primary, self.password = primary, primary.password

    def fill(self):
        self.run(
            *("pg_basebackup", "--pgdata", str(self.data), "--write-recovery-conf", "--no-sync"),
            *("--host", "127.0.0.1", "--port", str(self.primary.port), "--username", "postgres"),
            *("--checkpoint", "fast"),
        )

    def promote(self):
        self.run("pg_ctl", "promote", "--wait", "--pgdata", str(self.data))
