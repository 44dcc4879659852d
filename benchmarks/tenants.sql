-- name: create
create schema {schema};
set local search_path = {schema};
{tables}

-- name: damage
update {schema}.members set post_count = -1 where id = 1000

-- name: wrong
select count(*) from {schema}.members where post_count <> {posts}

-- name: swept
select count(*) from scanner.cursors where profile like 'forum@%' and last_finished_at is not null
