"""Taking over from pg_cron jobs, and handing back to them."""
