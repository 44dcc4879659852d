"""How many table rows the engine's statements touch, under generic plans."""

import json
from collections import Counter

from scanner.db.transaction import Transaction


def rows_touched(plan, touched):
    if "Relation Name" in plan and plan["Node Type"] != "ModifyTable":
        rows = plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0)
        rows += plan.get("Rows Removed by Index Recheck", 0)
        touched[plan["Relation Name"]] += rows * plan["Actual Loops"]
    for child in plan.get("Plans", []):
        rows_touched(child, touched)


def explaining(monkeypatch):
    """From now on each statement is first run under EXPLAIN ANALYZE, and that is rolled back.

    Gives a counter of the rows touched, by table. EXPLAIN with bound parameters would plan for
    their values, so the statement is prepared and they are passed to EXECUTE.
    """
    touched, fetch = Counter(), Transaction.fetch

    async def explain_then_fetch(tx, statement, /, **values):
        text, arguments = statement.render(values)
        if not text.startswith("explain") and "pg_class" not in text and "pg_type" not in text:
            raw = tx._connection.driver
            await raw.execute(
                "savepoint explaining; set local plan_cache_mode = force_generic_plan"
            )
            await raw.execute(f"prepare explained as {text}")
            types = await raw.fetchval(
                "select parameter_types::text[] from pg_prepared_statements"
                " where name = 'explained'"
            )
            literals = [
                await raw.fetchval(f"select quote_nullable($1::{kind})", argument)
                for kind, argument in zip(types, arguments, strict=True)
            ]
            call = f"execute explained({', '.join(literals)})" if literals else "execute explained"
            plan = await raw.fetchval(f"explain (analyze, format json) {call}")
            await raw.execute("rollback to savepoint explaining; deallocate explained")
            rows_touched(json.loads(plan)[0]["Plan"], touched)
        return await fetch(tx, statement, **values)

    monkeypatch.setattr(Transaction, "fetch", explain_then_fetch)
    return touched
