-- The journal keeps a page of many writes as one row of arrays, which compress to a fraction of what
-- the rows would take. scanner.journal becomes a view, with a row for each entry of either kind.
alter table scanner.journal rename to journal_rows;

create table scanner.journal_pages (
    profile text collate "C" not null,
    source text collate "C" not null,
    first_id bigint not null,
    last_id bigint not null,
    at timestamptz not null default statement_timestamp(),
    relation text not null,
    key_column text not null,  -- an entry with no key has its owner in this column, as its whole key
    detail jsonb,
    verifying boolean not null,  -- some of its entries wait for a verdict
    -- These have an element for each entry. The last may be NULL as a whole.
    ids bigint[] not null,
    owners text[] collate "C" not null,
    actions text[] not null,
    keys text[] not null,  -- this and the next two: the text of an array of names and values, in turn
    befores text[] not null,
    afters text[] not null,
    outcomes text[] not null,  -- healed, unhealed, verifying or NULL
    undone_ats timestamptz[],
    primary key (profile, source, last_id)
);
-- Compressing these would take a twentieth of a fill's time.
alter table scanner.journal_pages alter ids set storage external;
create index journal_pages_verifying on scanner.journal_pages (profile, source) where verifying;

-- The daemon's role may read sequences, and not advance them.
create function scanner.journal_ids(entries bigint) returns bigint[]
language sql volatile security definer set search_path = ''
as $$
    select array(select nextval('scanner.journal_id_seq') from generate_series(1, $1))
$$;

create view scanner.journal as
select * from scanner.journal_rows
union all
select e.id, p.at, p.profile, p.source, e.owner, e.action, p.relation,
    coalesce(jsonb_object(e.key::text[]), jsonb_build_object(p.key_column, e.owner)),
    jsonb_object(e.before::text[]), jsonb_object(e.after::text[]),
    p.detail, e.undone_at, nullif(e.outcome, 'verifying'), e.outcome is not distinct from 'verifying'
from scanner.journal_pages p,
    unnest(p.ids, p.owners, p.actions, p.keys, p.befores, p.afters, p.outcomes, p.undone_ats)
        e (id, owner, action, key, before, after, outcome, undone_at);

-- People may still change the journal by hand, as to erase someone's data. A page that holds such an
-- entry is turned into rows first. This is always false, so that the rules below can call it in a
-- statement that does nothing else. It costs much, so that it is called only for the rows that match.
create function scanner.journal_unpack(text, text, bigint) returns boolean
language sql volatile cost 100000 set search_path = ''
as $$
    with p as (
        delete from scanner.journal_pages
        where profile = $1 collate "C" and source = $2 collate "C" and $3 between first_id and last_id
        returning *
    )
    insert into scanner.journal_rows overriding system value
    select e.id, p.at, p.profile, p.source, e.owner, e.action, p.relation,
        coalesce(jsonb_object(e.key::text[]), jsonb_build_object(p.key_column, e.owner)),
        jsonb_object(e.before::text[]), jsonb_object(e.after::text[]),
        p.detail, e.undone_at, nullif(e.outcome, 'verifying'), e.outcome is not distinct from 'verifying'
    from p, unnest(p.ids, p.owners, p.actions, p.keys, p.befores, p.afters, p.outcomes, p.undone_ats)
        e (id, owner, action, key, before, after, outcome, undone_at);
    select false
$$;

create rule inserting as on insert to scanner.journal do instead
insert into scanner.journal_rows
    (at, profile, source, owner_id, action, relation, key, before, after, detail, undone_at, outcome, verifying)
values (
    coalesce(new.at, statement_timestamp()), new.profile, new.source, new.owner_id, new.action, new.relation, new.key,
    new.before, new.after, new.detail, new.undone_at, new.outcome, coalesce(new.verifying, false)
);

create rule updating as on update to scanner.journal do instead (
    insert into scanner.journal_rows (profile) select '' where scanner.journal_unpack(old.profile, old.source, old.id);
    update scanner.journal_rows r set
        at = new.at, profile = new.profile, source = new.source, owner_id = new.owner_id, action = new.action,
        relation = new.relation, key = new.key, before = new.before, after = new.after, detail = new.detail,
        undone_at = new.undone_at, outcome = new.outcome, verifying = new.verifying
    where (r.profile, r.source, r.id) = (old.profile, old.source, old.id)
);

create rule deleting as on delete to scanner.journal do instead (
    insert into scanner.journal_rows (profile) select '' where scanner.journal_unpack(old.profile, old.source, old.id);
    delete from scanner.journal_rows r where (r.profile, r.source, r.id) = (old.profile, old.source, old.id)
);

do $grants$
declare
    reader text;
begin
    for reader in
        select a.grantee::regrole::text from pg_class c, aclexplode(c.relacl) a
        where c.oid = 'scanner.journal_rows'::regclass and a.privilege_type = 'SELECT' and a.grantee not in (0, c.relowner)
    loop
        execute format('grant select on scanner.journal to %s', reader);
    end loop;
end $grants$;
