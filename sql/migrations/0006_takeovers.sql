-- Each pg_cron job that `takeover` switched off, as it was before. `handback` removes the row.
create table scanner.takeovers (
    profile text not null,
    job_id bigint not null,
    job_name text not null,
    schedule text not null,
    active boolean not null,
    carried boolean not null default false,  -- whether its work in progress has been taken over
    primary key (profile, job_id)
);
