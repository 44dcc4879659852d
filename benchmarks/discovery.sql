-- name: forum
-- A member has 0 to 20 posts, 10 on average, scattered over the heap. One count in 20 is wrong.
create table posts as
select row_number() over () as id, member_id, abs(hashint8(member_id * 32 + n)) % 1000 as cents,
    hashint8(-member_id * 32 - n) % 4 = 0 as hidden,
    timestamptz '2030-01-01' + (n * {members} + member_id) * interval '1 second' as created_at
from generate_series(1, 20) n, generate_series(1, {members}::bigint) member_id
where n <= abs(hashint8(member_id) % 21);
create table members as
select member_id as id, count(id) + (member_id % 20 = 0)::integer as post_count,
    count(id) filter (where hidden) as hidden_count, coalesce(sum(cents), 0) as total_cents,
    max(created_at) as last_post_at, abs(hashint8(-member_id) % 500) as views_count
from generate_series(1, {members}::bigint) member_id left join posts using (member_id)
group by 1 order by 1;
alter table members add primary key (id);
alter table posts add primary key (id), add foreign key (member_id) references members;
create index on posts (member_id)
