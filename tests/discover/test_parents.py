"""Which table a column refers to, where many have ids like its values and no formula says."""

import pytest


def table(name, rows, **columns):
    """With serial ids, and an index on each other column."""
    listed = "".join(f", {sql} as {column}" for column, sql in columns.items())
    indexes = "".join(f"create index on {name} ({column});" for column in columns)
    return f"""
        create table {name} as select n as id{listed} from generate_series(1, {rows}) n;
        alter table {name} add primary key (id); {indexes}
    """


def among(most):
    return f"1 + abs(hashint4(n * 7)) % {most}"


LABEL = {"label": "md5(n::text)"}
SCHEMAS = {
    "a profile of each user": (
        table("auth_user", 90, **LABEL)
        + table("shop_userprofile", 80, user_id="91 - n")
        + "create unique index on shop_userprofile (user_id);",
        "shop_userprofile.user_id",
        "auth_user",
    ),
    "a person with a long name": (
        table("site_auth_user", 90, **LABEL) + table("site_notes", 300, author_id=among(20)),
        "site_notes.author_id",
        "site_auth_user",
    ),
    "a translation": (
        table("room", 60, **LABEL)
        + table("room_type", 60, **LABEL)
        + table("room_type_translation", 120, base_id=among(60)),
        "room_type_translation.base_id",
        "room_type",
    ),
    "a template": (
        table("checks", 300, template_id=f"case when n > 40 then {among(40)} end"),
        "checks.template_id",
        "checks",
    ),
    "a name of two words": (
        table("x_guest_group", 40, **LABEL)
        + table("x_staff_group", 40, **LABEL)
        + table("y_visits", 200, guest_group_id=among(40)),
        "y_visits.guest_group_id",
        "x_guest_group",
    ),
    "a module's own table": (
        table("firm_firm", 1, **LABEL)
        + table("stock_move", 50, firm="1")
        + "drop index stock_move_firm_idx;",
        "stock_move.firm",
        "firm_firm",
    ),
    "initials": (
        table("change_record", 900, **LABEL) + table("bills", 200, cr_id="n * 4"),
        "bills.cr_id",
        "change_record",
    ),
    "not a table that only links": (
        table("staff_groups", 60, staff_id=among(9), team_id="n % 7")
        + "create table grp as select n as group_id, md5(n::text) from generate_series(1, 60) n;"
        + "alter table grp add primary key (group_id);"
        + table("rights", 200, group_id=among(60)),
        "rights.group_id",
        "grp",
    ),
    "a subtype": (
        """
        create table sellables (id uuid primary key default gen_random_uuid(), price integer);
        create table services (id uuid primary key default gen_random_uuid(), hours integer);
        insert into sellables select md5(n::text)::uuid, n from generate_series(1, 100) n;
        insert into services select md5(n::text)::uuid, n % 7 from generate_series(1, 30) n;
        """,
        "services.id",
        "sellables",
    ),
    "a copy through a table that shares the key": (
        table("documents", 80, **LABEL)
        + table("case_documents", 80, document_id="n", tag="md5((-n)::text)")
        + "create unique index on case_documents (document_id);"
        + table("remarks", 400, document_id=among(80), tag=f"md5((-({among(80)}))::text)"),
        "remarks.document_id",
        "documents",
    ),
}


async def parents(scanner):
    lines = (await scanner("discover", "--json")).lines
    references = (line for line in lines if line["kind"] == "reference")
    return {f"{line['table']}.{line['column']}": line for line in references}


@pytest.mark.parametrize("case", SCHEMAS)
async def test_the_parent_is_found(db, scanner, case):
    schema, column, parent = SCHEMAS[case]
    await db.execute(f"{schema} {table('unrelated', 1000)} analyze")
    assert (await parents(scanner))[f"public.{column}"]["to"] == f"public.{parent}"


async def test_columns_that_repeat_a_parents_longer_key_are_only_possible(db, scanner):
    one = f"({among(120)})"
    await db.execute(f"""
        {table("drafts", 120, book_id="1 + n % 30", draft_number="n / 30")}
        create unique index on drafts (book_id, draft_number);
        {table("notes", 400, draft_id=one, book_id=f"1 + {one} % 30", draft_number=f"{one} / 30")}
        analyze
    """)
    found = {column: line["confidence"] for column, line in (await parents(scanner)).items()}
    assert found["public.notes.draft_id"] == "sure"
    assert found.get("public.notes.book_id, draft_number") != "sure"
