alter table session_set add volume numeric;
update session_set set volume = reps * weight;
insert into parameter_seen
values ('volume', current_setting('lift_guild.suppress_session_revision', true));
