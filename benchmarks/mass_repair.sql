-- name: break_every_count
-- No number of new posts brings such a count up to zero.
update members set post_count = -1000000 where post_count >= 0

-- name: post
-- A pgbench script.
begin isolation level {level};
insert into posts (member_id) values ({member});
update members set post_count = post_count + 1 where id = {member};
commit;

-- name: lost_increments
select count(*) from members
where post_count >= 0 and post_count <> (select count(*) from posts where member_id = members.id)
