<?php
// Fills Horde's gallery (Ansel), tracker (Whups), wiki (Wicked) and their shared tags (Content).

// Horde stores whole seconds, so on the real clock most times would be equal by accident.
function time(): int
{
    return $GLOBALS['clock'] ?? 1700000000;
}

function chance(int $percent): bool
{
    return $GLOBALS['random']->getInt(1, 100) <= $percent;
}

function between(int $low, int $high): int
{
    return $GLOBALS['random']->getInt($low, $high);
}

// Early items are drawn more often than late ones.
function pick(array $items)
{
    return array_values($items)[(int) (count($items) * (between(0, 9999) / 10000) ** 2)];
}

function several(array $items, int $most): array
{
    $drawn = array_map(fn () => pick($items), range(1, between(1, $most)));
    return array_values(array_unique($drawn));
}

function words(int $count): string
{
    return implode(' ', array_map(fn () => pick(WORDS), range(1, $count)));
}

// Stands for a new web request: later, by this user, and with nothing remembered.
function visit(string $app, string $user): void
{
    global $clock, $injector, $registry;
    $clock = time() + between(20, 9000);
    $registry->setAuth($user, []);
    $registry->pushApp($app, ['check_perms' => false]);
    if ($app === 'ansel') {
        $shares = $injector->getInstance('Horde_Core_Factory_Share')->create('ansel');
        $shares->resetCache();
        $storage = new Ansel_Storage($shares);
        $storage->setStorage($injector->getInstance('Horde_Db_Adapter'));
        $injector->setInstance('Ansel_Storage', $storage);
    }
}

function configure(string $root, string $site): void
{
    $settings = [
        'horde' => [
            'debug_level' => E_ERROR, 'use_ssl' => 0, 'umask' => 077, 'max_exec_time' => 0,
            'tmpdir' => $site, 'secret_key' => 'only-for-a-benchmark',
            'server' => ['name' => 'horde.invalid'],
            'cookie' => ['domain' => '', 'path' => '/'],
            'session' => ['name' => 'Horde', 'timeout' => 0, 'cache_limiter' => 'nocache'],
            'sql' => [
                'phptype' => 'pgsql', 'protocol' => 'tcp', 'charset' => 'utf-8',
                'hostspec' => getenv('PGHOST'), 'port' => getenv('PGPORT'),
                'username' => getenv('PGUSER'), 'password' => getenv('PGPASSWORD'),
                'database' => getenv('PGDATABASE'),
            ],
            'auth' => [
                'driver' => 'sql', 'admins' => ['admin'],
                'params' => ['driverconfig' => 'horde', 'encryption' => 'ssha'],
            ],
            'log' => ['enabled' => false],
            'prefs' => ['driver' => 'Sql', 'params' => ['driverconfig' => 'horde']],
            'group' => ['driver' => 'Sql', 'params' => ['driverconfig' => 'horde']],
            'perms' => ['driver' => 'Sql', 'params' => ['driverconfig' => 'horde']],
            // Ansel counts a gallery's faces only under this driver.
            'share' => ['driver' => 'Sql', 'no_sharing' => false, 'world' => true],
            'cache' => ['driver' => 'Null', 'default_lifetime' => 0],
            'token' => ['driver' => 'Null'],
            'mailer' => ['type' => 'null', 'params' => []],
            'vfs' => ['type' => 'File', 'params' => ['vfsroot' => $site]],
            'image' => ['driver' => 'Untouched'],
            'exif' => ['driver' => 'Bundled'],
        ],
        'ansel' => [
            'image' => ['type' => 'jpeg', 'prettythumbs' => false],
            'images' => ['type' => 'horde'],
            'screen' => ['width' => 800, 'height' => 600],
            'faces' => ['driver' => 'user', 'search' => 0],
            'comments' => ['allow' => 'never'],
            'ansel_cache' => ['usecache' => false],
        ],
        'whups' => [
            'tickets' => ['driver' => 'Sql', 'params' => ['driverconfig' => 'horde']],
            'mail' => ['from_addr' => 'tickets@horde.invalid', 'incl_resp' => false],
        ],
        'wicked' => [
            'storage' => ['driver' => 'Sql', 'params' => ['driverconfig' => 'horde']],
            'wicked' => ['format' => 'Default'],
        ],
    ];
    foreach ($settings as $app => $values) {
        $text = '<?php $conf = ' . var_export($values, true) . ';';
        file_put_contents("$root/etc/horde/$app/conf.php", $text);
    }
}

function migrate(string $root): void
{
    $db = $GLOBALS['injector']->getInstance('Horde_Db_Adapter');
    $folders = glob("$root/usr/share/php/data/*/migration");
    foreach (['content', 'ansel', 'whups', 'wicked'] as $app) {
        $folders[] = "$root/usr/share/horde/$app/migration";
    }
    foreach ($folders as $folder) {
        $name = strtolower(basename(dirname($folder)));
        $options = ['migrationsPath' => $folder, 'schemaTableName' => "{$name}_schema_info"];
        (new Horde_Db_Migration_Migrator($db, null, $options))->up();
    }
}

function gallery(int $id): Ansel_Gallery
{
    return $GLOBALS['injector']->getInstance('Ansel_Storage')->getGallery($id);
}

function fillGalleries(array $users, array $groups): void
{
    global $injector;
    ob_start();
    imagejpeg(imagecreatetruecolor(64, 48));
    $photo = ob_get_clean();
    $owners = [];
    for ($n = 0; $n < 80; $n++) {
        visit('ansel', $user = pick($users));
        $own = array_keys($owners, $user);
        $gallery = $injector->getInstance('Ansel_Storage')->createGallery(
            ['name' => words(2), 'desc' => words(6), 'slug' => chance(30) ? "album$n" : ''],
            null,
            $own && chance(45) ? pick($own) : null
        );
        $owners[$gallery->id] = $user;
        if (chance(50)) {
            // The gallery's own setTags passes a number, which is mistaken for another object's id.
            $tagger = $injector->getInstance('Ansel_Tagger');
            $tagger->tag((string) $gallery->id, several(WORDS, 3), $user, 'gallery');
        }
        $permission = $gallery->getPermission();
        foreach (chance(35) ? several($users, 3) : [] as $friend) {
            $permission->addUserPermission($friend, Horde_Perms::SHOW | Horde_Perms::READ, false);
        }
        foreach (chance(25) ? several($groups, 2) : [] as $group) {
            $permission->addGroupPermission($group, pick([6, 14, 30]), false);
        }
        $gallery->setPermission($permission);
    }
    for ($n = 0; $n < 900; $n++) {
        $id = pick(array_keys($owners));
        visit('ansel', $owners[$id]);
        $gallery = gallery($id);
        $images = $gallery->listImages();
        $others = array_diff(array_keys($owners, $owners[$id]), [$id]);
        $action = between(1, 100);
        if (!$images || $action <= 45) {
            $gallery->addImage([
                'image_filename' => "photo$n.jpg", 'image_type' => 'image/jpeg', 'data' => $photo,
                'image_caption' => chance(60) ? words(3) : '',
                'tags' => chance(60) ? several(WORDS, 4) : [],
            ]);
            continue;
        }
        $image = $gallery->getImage(pick($images));
        $faces = $injector->getInstance('Ansel_Faces');
        if ($action <= 68) {
            [$x, $y] = [between(0, 30), between(0, 20)];
            [$right, $bottom] = [$x + between(8, 30), $y + between(8, 25)];
            $faces->saveCustomFace(0, $image->id, $x, $y, $right, $bottom, ucfirst(pick(WORDS)));
        } elseif ($action <= 72 && $image->facesCount) {
            Ansel_Faces::delete($image, pick($faces->getImageFacesData($image->id))['face_id']);
        } elseif ($action <= 75) {
            $image->originalDate = time() - 86400 * between(1, 900);
            $image->save();
        } elseif ($action <= 81) {
            $image->setTags(several(WORDS, 4));
        } elseif ($action <= 86) {
            $gallery->removeImage($image);
        } elseif ($action <= 93 && $others && !$image->facesCount) {
            // Ansel would leave a photo's faces behind in the old gallery.
            $gallery->moveImagesTo([$image->id], gallery(pick($others)));
        } elseif ($action <= 96) {
            foreach ($GLOBALS['random']->shuffleArray($images) as $position => $each) {
                $gallery->setImageOrder($each, $position);
            }
        } elseif ($action <= 98) {
            $gallery->set('default', $image->id);
            $gallery->set('default_type', 'manual', true);
        } else {
            $image->caption = words(4);
            $image->save();
        }
    }
    foreach (array_slice($owners, -10, null, true) as $id => $owner) {
        visit('ansel', $owner);
        $gallery = gallery($id);
        if ($gallery->hasSubGalleries()) {
            continue;
        }
        if (chance(50)) {
            $injector->getInstance('Ansel_Storage')->removeGallery($gallery);
        } else {
            $gallery->setParent(null);
        }
    }
}

function fillTracker(array $users, array $groups): void
{
    visit('whups', 'admin');
    $driver = $GLOBALS['whups_driver'];
    $types = $queues = $tickets = [];
    foreach (['Bug', 'Request', 'Task'] as $name) {
        $type = $driver->addType($name, words(4));
        foreach (['unconfirmed', 'new', 'assigned', 'resolved', 'resolved'] as $n => $category) {
            $types[$type]['states'][] = $driver->addState($type, "Step $n", words(3), $category);
        }
        foreach (['Low', 'Medium', 'High'] as $priority) {
            $types[$type]['priorities'][] = $driver->addPriority($type, $priority, words(3));
        }
        $driver->setDefaultState($type, $types[$type]['states'][0]);
        $driver->setDefaultPriority($type, $types[$type]['priorities'][0]);
        $types[$type]['field'] = $driver->addAttributeDesc($type, 'Area', words(3), 'text', [], '');
        $driver->addReply($type, words(2), words(12));
    }
    // No queue has versions, which Whups cannot store in PostgreSQL.
    for ($n = 0; $n < 6; $n++) {
        $queues[] = $queue = $driver->addQueue("Queue $n", words(4));
        $driver->updateQueue($queue, "Queue $n", words(4), array_keys($types), 0, "queue$n");
        $driver->addQueueUser($queue, several($users, 4));
    }
    $principals = [
        ...array_map(fn ($user) => "user:$user", $users),
        ...array_map(fn ($group) => "group:$group", $groups),
    ];
    for ($n = 0; $n < 550; $n++) {
        visit('whups', $user = pick($users));
        if (!$tickets || chance(22)) {
            [$type, $queue] = [pick(array_keys($types)), pick($queues)];
            $step = between(0, 2);
            $tickets[] = Whups_Ticket::newTicket([
                'type' => $type, 'queue' => $queue, 'summary' => words(4), 'comment' => words(15),
                'state' => $types[$type]['states'][$step],
                'priority' => pick($types[$type]['priorities']),
                'due' => chance(25) ? time() + 86400 * between(3, 40) : null,
                'owners' => $step === 2 ? several($principals, 2) : [],
                'attributes' => chance(50) ? [$types[$type]['field'] => words(1)] : [],
            ], $user)->getId();
            continue;
        }
        $ticket = Whups_Ticket::makeTicket($id = pick(array_reverse($tickets)));
        $type = $types[$ticket->get('type')];
        $action = between(1, 100);
        if ($action <= 35) {
            $ticket->change('state', $type['states'][between(1, 4)]);
        } elseif ($action <= 47) {
            $ticket->change('owners', several($principals, 2));
        } elseif ($action <= 53) {
            $ticket->change('priority', pick($type['priorities']));
        } elseif ($action <= 57) {
            $ticket->change('summary', words(5));
        } elseif ($action <= 61) {
            $ticket->change('queue', pick($queues));
        } elseif ($action <= 70) {
            $driver->deleteListener($id, "**$user@horde.invalid");
            $driver->addListener($id, "**$user@horde.invalid");
            continue;
        } elseif ($action <= 72) {
            $ticket->delete();
            $tickets = array_diff($tickets, [$id]);
            continue;
        }
        if ($action > 72 || chance(50)) {
            $ticket->change('comment', words(between(4, 25)));
            if (chance(15)) {
                $ticket->change('comment-perms', pick($groups));
            }
        }
        $ticket->commit();
    }
}

function fillWiki(array $users): void
{
    $names = [];
    for ($n = 0; $n < 500; $n++) {
        visit('wicked', pick($users));
        $wiki = $GLOBALS['wicked'];
        $fresh = str_replace(' ', '', ucwords(words(2))) . $n;
        if (!$names || chance(17)) {
            $wiki->newPage($names[] = $fresh, words(30));
            continue;
        }
        $key = pick(array_keys($names));
        $page = $wiki->retrieveByName($name = $names[$key]);
        $action = between(1, 100);
        if ($action <= 52) {
            $wiki->updateText($name, words(between(10, 60)), words(3));
        } elseif ($action <= 76) {
            $wiki->attachFile([
                'page_id' => $page['page_id'], 'change_log' => words(3),
                'attachment_name' => pick(['notes.txt', 'plan.txt']),
            ], words(10));
        } elseif ($action <= 82) {
            $wiki->renamePage($name, $names[$key] = $fresh);
        } elseif ($action <= 86 && $page['page_version'] > 3) {
            $wiki->removeVersion($name, chance(50) ? $page['page_version'] : 1);
        } elseif ($action === 87) {
            $wiki->removeAllVersions($name);
            unset($names[$key]);
        } else {
            for ($views = between(1, 9); $views; $views--) {
                $wiki->logPageView($name);
            }
        }
    }
}

define('WORDS', explode(' ', 'river garden winter harbour market bridge forest station summer '
    . 'kitchen meadow castle island valley street morning festival library mountain beach lantern '
    . 'orchard tower canal autumn village museum sunset bicycle window spring desert glacier '
    . 'temple concert picnic railway lighthouse fountain prairie workshop canyon stadium quarry'));
$random = new Random\Randomizer(new Random\Engine\Mt19937(24));
$root = getenv('UNPACKED');
$site = getcwd() . '/site';
exec('rm -rf ' . escapeshellarg($site));
mkdir($site);
configure($root, $site);
// Horde's libraries refuse to start without a folder of translations, even an empty one.
is_dir("$root/usr/share/locale") || mkdir("$root/usr/share/locale");
set_include_path("$root/usr/share/php");
define('HORDE_BASE', "$root/usr/share/horde");
require HORDE_BASE . '/lib/Application.php';
Horde_Registry::appInit('horde', ['cli' => true, 'user_admin' => true]);
set_exception_handler(function (Throwable $error) {
    fwrite(STDERR, "$error\n");
    exit(1);
});
migrate($root);

// Horde's GD driver does not work on PHP 8, and no pixel reaches the database.
class Horde_Image_Untouched extends Horde_Image_Null
{
    public function resize()
    {
    }

    public function crop()
    {
    }
}

$users = array_map(fn ($n) => "user$n", range(1, 30));
$auth = $injector->getInstance('Horde_Core_Factory_Auth')->create();
foreach (['admin', ...$users] as $user) {
    $auth->addUser($user, ['password' => 'only-for-a-benchmark']);
}
$groups = [];
$directory = $injector->getInstance('Horde_Group');
foreach (['Staff', 'Support', 'Editors', 'Family', 'Board'] as $name) {
    $groups[] = $group = $directory->create($name);
    foreach (several($users, 14) as $user) {
        $directory->addUser($group, $user);
    }
}
fillGalleries($users, $groups);
fillTracker($users, $groups);
fillWiki($users);
