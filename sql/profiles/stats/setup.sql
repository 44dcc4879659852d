-- Reports each catalog change: to everyone for a shared exercise, to its user for a personal one.
create or replace function public.report_catalog_change() returns trigger
language plpgsql security definer set search_path = '' as $$
begin
    perform scanner.catalog_changed('stats', new.user_id::text);
    return null;
end $$;

revoke all on function public.report_catalog_change() from public;

create or replace trigger report_catalog_change after insert on public.exercise_catalog_changes
for each row execute function public.report_catalog_change();
