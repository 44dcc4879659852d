-- A resume of real drift allows the values that are seen until the sweep that follows it has ended.
alter table scanner.fuses add allowed_sweep_ended_at timestamptz;
