-- name: setup
create schema witness;
create table witness.requests (began timestamptz, ended timestamptz, saved text[]);
set timezone = utc

-- name: stop_requests
-- Each request holds this lock, shared, from its first statement to its last.
select pg_advisory_lock(1)

-- name: allow_requests
select clock_timestamp() from pg_advisory_unlock(1)

-- name: make_copy
-- It hides the real table from the formulas, which name no schema.
create temporary table {bare} (like {table}, primary key (id)) on commit delete rows

-- name: fill_copy
insert into pg_temp.{bare} table {table}

-- name: correct_copy
update pg_temp.{bare} set {column} = ({formula})

-- name: compare
select id, stored.{column}::text, corrected.{column}::text
from {table} stored join pg_temp.{bare} corrected using (id)

-- name: dispute
select id, ({formula})::text from pg_temp.{bare} where ({formula}) is distinct from {column}

-- name: plant
-- Another row's value fits any type or reference.
update {table} set {column} = other.value
from (select {column} as value from {table} where id = $2) other where id = $1

-- name: requests
select began, ended, saved from witness.requests

-- name: any_request
select exists (select from witness.requests)

-- name: written_tables
select distinct relation from scanner.journal

-- name: writes
-- An entry's key need not be the id.
with keyed as materialized (
    select id, (select jsonb_object_agg(key, value) from jsonb_each_text(to_jsonb(t))) as texts from {table} t
)
select at, keyed.id, name, before ->> name, after ->> name
from scanner.journal join keyed on texts @> key, jsonb_object_keys(after) name
where relation = $1 and before -> name is distinct from after -> name

-- name: pauses
select source || ': ' || reason from scanner.pauses
