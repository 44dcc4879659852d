-- name: recount
select m.id, coalesce(p.n, 0)::integer as post_count from members m
left join (select member_id, count(*) as n from posts group by 1) p on p.member_id = m.id

-- name: view
create materialized view member_counts as {recount};
create unique index on member_counts (id)

-- name: uncounted_posts
-- Both the column and the view fall behind, for the same one member in a thousand.
insert into posts (member_id) select generate_series(1000, {rows}, 1000)

-- name: fall_behind
-- Each such count is one post behind, whoever ran last.
update members set post_count = (select count(*) - 1 from posts where member_id = members.id)
where id = any (array(select generate_series(1000, {rows}, 1000)))

-- name: update_by_join
update members m set post_count = r.post_count from ({recount}) r
where r.id = m.id and m.post_count <> r.post_count

-- name: update_by_subquery
update members m set post_count = (select count(*) from posts where member_id = m.id)
where post_count <> (select count(*) from posts where member_id = m.id)

-- name: update_by_difference
with wrong as materialized (
    select m.id, coalesce(p.n, 0) as n from members m
    left join (select member_id, count(*) as n from posts group by 1) p on p.member_id = m.id
    where m.post_count <> coalesce(p.n, 0)
)
update members m set post_count = wrong.n from wrong where wrong.id = m.id

-- name: refresh
refresh materialized view concurrently member_counts

-- name: digest
select count(*), sum(hashint8extended(id, post_count)) from {counts} counts

-- name: visit
-- It takes a member's row lock and reads the count, but changes no count.
update members set visits = visits + 1 where id = $1
returning (select post_count from {counts} counts where counts.id = $1)
