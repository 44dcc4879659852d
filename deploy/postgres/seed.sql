-- Fifty users, and one of them for each kind of damage, so that the first sweep finds something.
select count(*) from generate_users('compose', 50, 40);

select inflict(kind, seeded_id('compose', n::text))
from unnest(enum_range(null::damage)) with ordinality as kinds (kind, n);
