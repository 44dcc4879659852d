"""The forum with a repair that is relayed, and its outbox."""

from tests.support.waiting import until

_FILL = """
insert into scanner.outbox (profile, owner_id, payload)
select 'forum', n::text, jsonb_build_object(
    'owner', n, 'request_key', 'key', 'reason', 'drift', 'metadata', '{}'::jsonb
) from unnest($1::integer[]) n
"""


class Outbox:
    def __init__(self, forum, scanner, repair):
        self.forum, self.scanner, self.db, self._repair = forum, scanner, forum.db, repair

    def configure(self, holds=None, **repair):
        """Write the profile, with keys of its [repair] replaced."""
        self.forum.profile(repair=self._repair | repair, rollover=None, holds=holds)

    async def fill(self, owners):
        await self.db.execute(_FILL, list(owners))

    async def rows(self, where="true"):
        return await self.db.fetch(f"select * from scanner.outbox where {where} order by id")

    async def owners(self, where="true"):
        return [int(row["owner_id"]) for row in await self.rows(where)]

    async def until_none(self, where="true"):
        async def none():
            return not await self.rows(where)

        await until(none)

    async def all_output(self, daemon):
        """Everything that an operator can read, once a failing job shows in it."""
        await until(lambda: daemon.metric("scanner_outbox_failing_jobs"))
        texts = [(await daemon.get(path))[1] for path in ("/", "/status", "/metrics")]
        for command in (["status"], ["status", "--json"], ["doctor"], ["sweep"]):
            done = await self.scanner(*command, code=None, log_level="debug")
            texts += [done.stdout, done.stderr]
        return "\n".join([*texts, daemon.log.read_text(), str([*map(dict, await self.rows())])])
