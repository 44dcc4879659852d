-- name: marker
-- The pause that a profile's old name is left with. Its time tells it from any that a person made.
(source = '' and paused_at = 'epoch' and coalesce(starts_with(reason, 'renamed to '), false))

-- name: register
-- The body of one DO block, so that `install --print` does all that `install` does.
declare
    new_name text := {profile};
    wanted text[] := array[{sources}]::text[];
    is_new boolean;
    added text[];
    gone text;
    why text;
begin
{carry}
    insert into scanner.profiles (profile) values (new_name) on conflict do nothing;
    is_new := found;
{tenant}
    -- Existing rows are passed over first: ON CONFLICT would wait for a page that is updating one.
    with inserted as (
        insert into scanner.cursors (profile, source)
        select new_name, s.source from unnest(wanted) s (source)
        where not exists (select from scanner.cursors c where c.profile = new_name and c.source = s.source)
        order by s.source
        on conflict do nothing
        returning source
    )
    select coalesce(array_agg(source), '{}') into added from inserted;

    -- What is new may be something paused under another name, and must not lift that pause.
    select string_agg(distinct profile, ', ' order by profile) into gone from scanner.pauses p
    where not {marker} and source <> '(relay)' and split_part(profile, '@', 1) <> all (array[{loaded}]::text[]) and (
        profile = any (array[{vanished_profiles}]::text[])
        or is_new and exists (select from scanner.cursors c where c.profile = p.profile and c.source = any (wanted))
    );
    if gone is not null then
        why := format(
            'started paused: %s has a pause and is not loaded, and this may be it under a new name. '
            'If so, add `renamed_from` to the profile; if not, run `scanner resume`', gone);
        insert into scanner.pauses (profile, source, reason) values (new_name, '', why) on conflict do nothing;
        if found then
            raise warning '% %', new_name, why;
        end if;
    end if;

    if exists (
        select from scanner.pauses where profile = new_name and source = any (array[{vanished}]::text[])
    ) then
        added := added || array[{appeared}]::text[];
    end if;
    select string_agg(source, ', ' order by source) into gone from scanner.pauses
    where profile = new_name and source not in ('', '(relay)') and source <> all (wanted);
    if gone is not null then
        insert into scanner.pauses (profile, source, reason)
        select distinct new_name, source, format(
            'started paused: %s has a pause and has left the profile, and this may be it under a new name. '
            'If so, add `renamed_from` to the source; if not, run `scanner resume --source %s`', gone, source)
        from unnest(added) source
        on conflict do nothing;
        if found then
            raise warning 'the new sources of % start paused, because % has a pause and has left it', new_name, gone;
        end if;
    end if;
end

-- name: tenant
-- A new tenant takes the pauses of its whole profile, and those that it had under another name.
    declare
        its_oid oid := to_regnamespace(quote_ident({schema}));
    begin
        if is_new then
            perform {lock};
            insert into scanner.pauses (profile, source, reason)
            select new_name, source, reason from scanner.pauses
            where not {marker} and source <> '(relay)' and (profile = {root} or profile in (
                select profile from scanner.profiles where schema_oid = its_oid and starts_with(profile, {root} || '@')
            ))
            on conflict do nothing;
        end if;
        update scanner.profiles set schema_oid = its_oid, set_up = false
        where profile = new_name and schema_oid is distinct from its_oid;
    end;

-- name: started_paused
-- The pauses that registering has made in this transaction.
select profile, source, reason from scanner.pauses
where paused_at = now() and starts_with(reason, 'started paused: ') order by 1, 2

-- name: tables
-- Each table that has a profile's rows: whether they belong to sources, and the rest of its key.
(values
    ('cursors', true, 'profile'),
    ('pauses', true, 'profile'),
    ('skipped', true, 'row_key'),
    ('marks', true, 'owner_id'),
    ('rechecks', true, 'by_row, subject'),
    ('causes', true, 'id'),
    ('activity', true, 'hour'),
    ('doubts', true, 'definition'),
    ('fuses', true, 'definition'),
    ('waits', true, 'profile'),
    ('notices', true, 'profile'),
    ('watches', true, null),
    ('journal_rows', true, null),
    ('journal_pages', true, null),
    ('requests', false, 'owner_id'),
    ('retries', false, 'owner_id, reason'),
    ('rollovers', false, 'owner_id'),
    ('rollover_walks', false, 'profile'),
    ('pruning', false, 'profile'),
    ('takeovers', false, 'job_id'),
    ('catalog', false, null),
    ('catalog_inbox', false, null),
    ('notice_outbox', false, null),
    ('outbox', false, null)
) tables (name, by_source, key)

-- name: old
o.profile = old_name and (old_source is null or o.source = old_source)

-- name: twins
-- `o` is a row under the old name, and `n` one under the new.
{old} and n.profile = new_name and n.source = coalesce(new_source, o.source)

-- name: carry
-- A move with no source takes a whole profile. Where both names have a row, the new name's stays,
-- after it has taken on any work that the other stood for.
    declare
        old_name text;
        old_source text;
        new_source text;
        each_table record;
        chosen text;
        any_left boolean;
        patience text := current_setting('lock_timeout');
    begin
        for old_name, old_source, new_source in values {moves} loop
            any_left := old_source is null and exists (select from scanner.profiles where profile = old_name)
                and not exists (select from scanner.pauses where profile = old_name and {marker});
            for each_table in select * from {tables} where by_source or old_source is null loop
                exit when any_left;
                execute format(
                    'select exists (select from scanner.%I where profile = $1 %s %s)', each_table.name,
                    case when old_source is not null then 'and source = $2' end,
                    case each_table.name when 'pauses' then 'and source <> $3' end
                ) into any_left using old_name, old_source, '';
            end loop;
            continue when not any_left;

            -- Only scanners queue behind these locks, so the wait can be long enough for a page.
            perform set_config('lock_timeout', '2s', true);
            perform pg_advisory_xact_lock(hashtext('scanner.delivery'), hashtext(name))
            from (select distinct unnest(array[old_name, new_name]) order by 1) names (name);
            perform from scanner.cursors where profile in (old_name, new_name) order by profile, source for update;
            insert into scanner.profiles (profile) values (new_name) on conflict do nothing;

            if old_source is null then
                delete from scanner.pauses where profile in (old_name, new_name) and {marker};
                update scanner.retries n set next_attempt_at = least(n.next_attempt_at, o.next_attempt_at)
                from scanner.retries o
                where (o.profile, n.profile) = (old_name, new_name) and (o.owner_id, o.reason) = (n.owner_id, n.reason);
                update scanner.rollovers n set
                    next_refresh_at = least(n.next_refresh_at, o.next_refresh_at),
                    next_day = least(n.next_day, o.next_day), owed_since = least(n.owed_since, o.owed_since)
                from scanner.rollovers o
                where (o.profile, n.profile) = (old_name, new_name) and o.owner_id = n.owner_id;
                -- The first record of a cron job is the one that says how it was.
                delete from scanner.takeovers n using scanner.takeovers o
                where (o.profile, n.profile) = (old_name, new_name) and o.job_id = n.job_id;
                with doubled as (
                    delete from scanner.catalog o using scanner.catalog n
                    where (o.profile, n.profile) = (old_name, new_name)
                        and (coalesce(o.scope_id, ''), o.scope_id is null) = (coalesce(n.scope_id, ''), n.scope_id is null)
                    returning o.scope_id, o.changed_at
                )
                insert into scanner.catalog_inbox (profile, scope_id, changed_at) select new_name, * from doubled;
            else
                update scanner.retries set metadata = jsonb_set(metadata, array['source'], to_jsonb(new_source))
                where profile = new_name and metadata ->> 'source' = old_source;
            end if;

            -- A pause that only stood in for the old name's gives way to the real one.
            delete from scanner.pauses where profile = new_name and source = coalesce(new_source, '')
                and starts_with(reason, format('started paused: %s has a pause', coalesce(old_source, old_name)));
            delete from scanner.cursors n using scanner.cursors o where {twins} and n.calls = 0 and o.calls > 0;
            -- A sweep's number is in its requests' keys, so one that the old name has used is not used again.
            update scanner.cursors n set sweep = o.sweep + 1
            from scanner.cursors o where {twins} and o.calls > 0 and o.sweep >= n.sweep;
            update scanner.rechecks n set
                state = case when n.state = 'verifying' then o.state else n.state end,
                after_key = null, due_at = least(n.due_at, o.due_at),
                found_at = coalesce(n.found_at, o.found_at), verify_until = coalesce(n.verify_until, o.verify_until)
            from scanner.rechecks o where {twins} and (o.by_row, o.subject) = (n.by_row, n.subject);
            update scanner.causes n set
                changes = n.changes + o.changes, drifted = n.drifted + o.drifted,
                repeats = n.repeats + o.repeats, alone = n.alone + o.alone,
                unlisted_at = greatest(n.unlisted_at, o.unlisted_at),
                last_seen_at = greatest(n.last_seen_at, o.last_seen_at),
                last_drift_at = greatest(n.last_drift_at, o.last_drift_at)
            from scanner.causes o where {twins} and o.id = n.id;
            update scanner.activity n set
                watched = n.watched + o.watched, healed = n.healed + o.healed, unhealed = n.unhealed + o.unhealed,
                undone = n.undone + o.undone
            from scanner.activity o where {twins} and o.hour = n.hour;
            -- Only `install` may drop the spare triggers. It does so for a name that no source can have.
            -- What they have noted goes to the twin where it can, and a sweep makes up for the rest.
            update scanner.inbox i set feed = n.feed
            from scanner.watches o, scanner.watches n
            where {twins} and i.feed = o.feed and o.feed <> n.feed and not exists (
                select from scanner.watches other
                where other.feed = o.feed and other.id <> o.id and (other.tables ? i.relation or other.id = i.watch)
            );
            update scanner.watches n set sweep_owed_at = clock_timestamp() from scanner.watches o where {twins};
            update scanner.watches o set profile = new_name, source = format('%s (spare %s)', o.source, o.id)
            from scanner.watches n where {twins};

            for each_table in select * from {tables} where by_source or old_source is null loop
                chosen := 'o.profile = $1' || case when old_source is null then '' else ' and o.source = $3' end;
                if each_table.key is not null then
                    execute format(
                        'delete from scanner.%1$I o using scanner.%1$I n where %2$s and n.profile = $2 %3$s %4$s',
                        each_table.name, chosen,
                        case when each_table.by_source then 'and n.source = coalesce($4, o.source)' end,
                        (
                            select string_agg(format('and n.%1$I = o.%1$I', name), ' ')
                            from unnest(string_to_array(each_table.key, ', ')) name where name <> 'profile'
                        )
                    ) using old_name, new_name, old_source, new_source;
                end if;
                execute format(
                    'update scanner.%I o set profile = $2 %s where %s', each_table.name,
                    case when old_source is not null then ', source = $4' end, chosen
                ) using old_name, new_name, old_source, new_source;
            end loop;

            -- A daemon that still has the old name must not write beside the new one.
            if old_source is null then
                insert into scanner.profiles (profile) values (old_name) on conflict do nothing;
                insert into scanner.pauses values (old_name, '', 'renamed to ' || new_name, 'epoch')
                on conflict do nothing;
            end if;
            perform set_config('lock_timeout', patience, true);
        end loop;
    end;
