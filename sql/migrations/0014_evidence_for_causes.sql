alter table scanner.causes
    -- Of `changes`, those that came before the same finding as an earlier one, and so add no evidence.
    add repeats bigint not null default 0,
    add alone bigint not null default 0,  -- of `drifted`, the findings that had no other suspect
    add unlisted_at timestamptz;  -- when it was last seen to change a table without naming the owners
