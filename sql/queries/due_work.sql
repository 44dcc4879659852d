-- name: left_behind
-- Another definition's work is taken over once it has been left for this long.
interval '30 seconds'

-- name: each
-- {statement} is about one profile, and is asked of all these.
select name, answer.* from unnest(:names::text[]) name, lateral ({statement}) answer

-- name: find
-- Asks the lanes' own questions of every binding. The bindings of a group share a profile.
select name, lanes from (
    select name, array_remove(array[{answers}], null) as lanes
    from jsonb_to_recordset(:groups::jsonb)
        g (names text[], lanes text[], sources text[], rests float8[], definitions text[]),
        unnest(g.names) name
    where name not in (select profile from scanner.pauses where source = '') offset 0
) found
where lanes <> '{}'

-- name: answer
case when {lane} = any (g.lanes) and ({due}) then {lane} end
