-- A catalog change or a midnight replaces all the receipts in a block at once. With room for the new
-- ones beside the old, that adds nothing to the index. Blocks that are full already stay as they are.
alter table scanner.requests set (fillfactor = 50);
