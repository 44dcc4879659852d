-- The application that orphans.toml looks after. No foreign key ties the two tables.

create table projects (id bigint primary key);
create table attachments (
    id bigint generated always as identity primary key,
    project_id bigint
);
create index on attachments (project_id);
