-- The application that counter_cache.toml looks after.

create table authors (id bigint primary key);
create table articles (
    id bigint generated always as identity primary key,
    author_id bigint not null references authors
);
create index on articles (author_id);

-- An author has no row here until their first article.
create table author_stats (
    author_id bigint primary key references authors on delete cascade,
    article_count bigint not null default 0
);

create function count_article() returns trigger language plpgsql as $$
begin
    if tg_op <> 'INSERT' then
        update author_stats set article_count = article_count - 1 where author_id = old.author_id;
    end if;
    if tg_op <> 'DELETE' then
        insert into author_stats as s values (new.author_id, 1)
        on conflict (author_id) do update set article_count = s.article_count + 1;
    end if;
    return null;
end $$;

create trigger count_article after insert or delete or update of author_id on articles
for each row execute function count_article();
