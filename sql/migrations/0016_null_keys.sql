-- Rows with a NULL in their key. `sweep_not_compared` is those that the latest sweep has met so far.
-- `not_compared` is those of the last whole sweep, until the one under way has met more.
alter table scanner.cursors
    add sweep_not_compared bigint not null default 0,
    add not_compared bigint not null default 0;
