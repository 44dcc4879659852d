-- name: profile
select json_build_object(
    'profile', :profile::text,
    'paused', p.profile is not null,
    'pause_reason', p.reason,
    'sources', array(
        select to_jsonb(c) || jsonb_build_object(
            'paused', sp.profile is not null,
            'pause_reason', sp.reason,
            'fuse_blown', sp.profile is not null and c.fused_sweep is not distinct from c.sweep,
            'coverage_age_seconds', extract(epoch from now() - c.last_started_at)
        )
        from scanner.cursors c
        left join scanner.pauses sp on sp.profile = c.profile and sp.source = c.source
        where c.profile = :profile and c.source = any (:sources::text[])
        order by array_position(:sources::text[], c.source)
    ),
    'retries', (
        select json_build_object(
            'count', count(*),
            'due', count(*) filter (where next_attempt_at <= now()),
            'oldest_age_seconds', coalesce(extract(epoch from now() - min(created_at)), 0),
            'oldest', array(
                select to_json(r) from (
                    select owner_id as owner, reason, attempts, last_error,
                        next_attempt_at
                    from scanner.retries where profile = :profile
                    order by created_at, owner_id limit :listed
                ) r
            )
        )
        from scanner.retries where profile = :profile
    ),
    'outbox_oldest_age_seconds', coalesce((
        select extract(epoch from now() - created_at) from scanner.outbox
        where profile = :profile order by created_at limit 1
    ), 0),
    'catalog', (
        select json_build_object(
            'pending_scopes',
                count(*) + (select count(*) from scanner.catalog_inbox where profile = :profile),
            'last_error', max(last_error)
        )
        from scanner.catalog where profile = :profile
    )
)::text
from (select) one
left join scanner.pauses p on p.profile = :profile and p.source = ''
