-- For psql: does one user's jobs, twice a second.
select finish_stats_jobs(who, token) from claim_stats_jobs()
\watch 0.5
