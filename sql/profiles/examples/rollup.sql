-- The application that rollup.toml and rollup_by_worker.toml look after.

create table shops (id bigint primary key);
create table sales (
    id bigint generated always as identity primary key,
    shop_id bigint not null references shops,
    day date not null,
    cents bigint not null
);
create index on sales (shop_id, day);

create table daily_sales (
    shop_id bigint not null references shops on delete cascade,
    day date not null,
    cents bigint not null,
    primary key (shop_id, day)
);

-- For rollup_by_worker.toml: its task calls this. The lock keeps two jobs for one shop apart.
create function rebuild_daily_sales(shop bigint) returns void language sql as $$
    select from shops where id = shop for no key update;
    delete from daily_sales where shop_id = shop;
    insert into daily_sales
    select shop_id, day, sum(cents) from sales where shop_id = shop group by shop_id, day;
$$;
