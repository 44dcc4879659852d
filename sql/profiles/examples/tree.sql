-- The application that tree.toml looks after.

create table categories (
    id bigint primary key,
    parent_id bigint references categories,
    slug text not null,
    path text not null
);
