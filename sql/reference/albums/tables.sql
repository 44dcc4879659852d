-- The demo's declared value: each album caches its number of photos.

create table albums (id bigint primary key, photo_count integer);
create table photos (
    id bigint generated always as identity primary key,
    album_id bigint not null references albums
);
create index on photos (album_id);

insert into albums select n, 5 from generate_series(1, 1000) n;
insert into photos (album_id) select id from albums, generate_series(1, 5);
analyze albums, photos;
