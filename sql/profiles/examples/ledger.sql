-- The application that ledger.toml looks after.

create table accounts (id bigint primary key, balance numeric(14, 2) not null);
create table entries (
    id bigint generated always as identity primary key,
    account_id bigint not null references accounts,
    amount numeric(14, 2) not null
);
create index on entries (account_id);
