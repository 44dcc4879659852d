-- The condition holds for every row. It keeps statements that do not ask for a time off this index:
-- with no statistics, the planner takes it for as good as the primary key, and reads a whole backlog.
drop index scanner.rechecks_due;
create index rechecks_by_time on scanner.rechecks (profile, source, due_at) where due_at is not null;
