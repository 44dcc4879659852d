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
    jsonb_object(e.key::text[]), jsonb_object(e.before::text[]), jsonb_object(e.after::text[]),
    p.detail, e.undone_at, nullif(e.outcome, 'verifying'), e.outcome is not distinct from 'verifying'
from scanner.journal_pages p,
    unnest(p.ids, p.owners, p.actions, p.keys, p.befores, p.afters, p.outcomes, p.undone_ats)
        e (id, owner, action, key, before, after, outcome, undone_at);

-- People may still change the journal by hand, as to erase someone's data. The page that holds such
-- an entry is turned into rows first.
create function scanner.change_journal() returns trigger language plpgsql set search_path = '' as $$
begin
    if tg_op <> 'INSERT' then
        with p as (
            delete from scanner.journal_pages
            where (profile, source) = (old.profile, old.source) and old.id between first_id and last_id
            returning *
        )
        insert into scanner.journal_rows overriding system value
        select e.id, p.at, p.profile, p.source, e.owner, e.action, p.relation,
            jsonb_object(e.key::text[]), jsonb_object(e.before::text[]), jsonb_object(e.after::text[]),
            p.detail, e.undone_at, nullif(e.outcome, 'verifying'), e.outcome is not distinct from 'verifying'
        from p, unnest(p.ids, p.owners, p.actions, p.keys, p.befores, p.afters, p.outcomes, p.undone_ats)
            e (id, owner, action, key, before, after, outcome, undone_at);
        delete from scanner.journal_rows where (profile, source, id) = (old.profile, old.source, old.id);
    end if;
    if tg_op = 'DELETE' then
        return old;
    end if;
    new.id := coalesce(new.id, (scanner.journal_ids(1))[1]);
    new.at := coalesce(new.at, statement_timestamp());
    new.verifying := coalesce(new.verifying, false);
    insert into scanner.journal_rows overriding system value select new.*;
    return new;
end $$;
create trigger by_hand instead of insert or update or delete on scanner.journal
for each row execute function scanner.change_journal();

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
