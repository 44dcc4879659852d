<?php
// Reads new ids as Doctrine does. The connection comes from libpq's variables.
$db = new PDO('pgsql:', options: [PDO::ATTR_ERRMODE => PDO::ERRMODE_EXCEPTION]);
$db->beginTransaction();
$db->prepare('insert into posts (member_id) values (?)')->execute([1]);
$post = $db->lastInsertId();
$db->prepare('insert into attachments values (?)')->execute([$post]);
$changed = $db->exec('update members set name = name');
echo json_encode([$post, $db->lastInsertId(), $db->lastInsertId('posts_id_seq'), $changed]);
$db->commit();
