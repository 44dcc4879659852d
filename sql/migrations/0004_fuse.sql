alter table scanner.cursors
    add sweep_findings bigint not null default 0,
    add fused_sweep bigint;  -- the last sweep in which the fuse blew; it blows once in each
