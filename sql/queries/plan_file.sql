-- name: database
select datname::text as name, oid::bigint, (select system_identifier::text from pg_control_system()) as cluster
from pg_database where datname = current_database()
