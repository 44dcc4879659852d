-- name: jobs
create table jobs (profile text not null, owner bigint not null)

-- name: tables
create table {name} (id bigint primary key, broken boolean not null default false);
insert into {name} select generate_series(1, {owners})

-- name: check
select id as owner from page where broken

-- name: repair
insert into jobs select '{name}', owner from request

-- name: log_statements
alter database {database} set log_statement = 'all'

-- name: change
select scanner.catalog_changed($1)

-- name: delivered
select count(distinct owner) from jobs where profile = $1

-- name: forget
delete from jobs
