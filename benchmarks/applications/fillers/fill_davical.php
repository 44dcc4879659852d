<?php
// Fills DAViCal as calendar and contact programs do, with requests to its pages through CGI.

const FIRST_NAMES = ['Ash', 'Birch', 'Cedar', 'Elm', 'Fir', 'Hazel', 'Larch', 'Oak'];
const LAST_NAMES = ['North', 'South', 'East', 'West', 'Hill', 'Vale'];
const TOPICS = ['Budget', 'Lunch', 'Review', 'Dentist', 'Launch', 'Training', 'Travel', 'Audit'];
const ZONES = ['Asia/Tokyo' => '+0900', 'Asia/Kolkata' => '+0530', 'Africa/Nairobi' => '+0300'];
const SITE = 'http://dav.invalid/caldav.php';
const PASSWORD = 'only-for-a-benchmark';

// The lesser of two draws, so that early items are the busy ones.
function one(array $items)
{
    $last = count($items) - 1;
    return array_values($items)[min(mt_rand(0, $last), mt_rand(0, $last))];
}

function maybe(int $percent, $value = true)
{
    return mt_rand(0, 99) < $percent ? $value : null;
}

// A null value leaves its line out. The lists in $inner are further lines.
function block(string $kind, array $fields, array ...$inner): array
{
    $fields = array_filter($fields, fn ($value) => $value !== null);
    $lines = array_map(fn ($name) => "$name:$fields[$name]", array_keys($fields));
    return array_merge(["BEGIN:$kind"], $lines, ...[...$inner, ["END:$kind"]]);
}

function stamp(int $time): string
{
    return gmdate('Ymd\THis\Z', $time);
}

// A request of the path's owner, unless $variables name another user.
function send(string $method, string $path, string $body = '', array $variables = []): void
{
    $user = $variables['user'] ?? explode('/', $path)[1];
    request('caldav.php', $body, $variables + [
        'REQUEST_METHOD' => $method, 'PATH_INFO' => $path, 'CONTENT_TYPE' => 'text/xml',
        'HTTP_AUTHORIZATION' => 'Basic ' . base64_encode("$user:" . PASSWORD),
    ]);
}

function request(string $page, string $body, array $variables): void
{
    $unpacked = getenv('UNPACKED');
    $uri = "/$page" . ($variables['PATH_INFO'] ?? '');
    $variables += [
        'SCRIPT_FILENAME' => getcwd() . "/$page", 'SCRIPT_NAME' => "/$page", 'REQUEST_URI' => $uri,
        'SERVER_NAME' => 'dav.invalid', 'SERVER_PORT' => 80, 'DOCUMENT_ROOT' => getcwd(),
        'REMOTE_ADDR' => '127.0.0.1', 'CONTENT_LENGTH' => strlen($body), 'REDIRECT_STATUS' => 200,
    ];
    $command = [
        "$unpacked/usr/bin/php-cgi8.2", '-d', 'open_basedir=' . ini_get('open_basedir'),
        '-d', "opcache.file_cache=$unpacked", '-d', 'opcache.file_cache_only=1',
        '-d', 'display_errors=0',
    ];
    $streams = [['pipe', 'r'], ['pipe', 'w'], ['file', "$unpacked/errors.log", 'w']];
    $process = proc_open($command, $streams, $pipes, null, $variables + getenv());
    fwrite($pipes[0], $body);
    fclose($pipes[0]);
    $answer = stream_get_contents($pipes[1]);
    if (proc_close($process) || preg_match('{^Status: [45]}m', $answer)) {
        $errors = file_get_contents("$unpacked/errors.log");
        throw new RuntimeException("$variables[REQUEST_METHOD] $uri:\n$answer\n$errors");
    }
}

function install(string $share): void
{
    $db = pg_connect('');
    $files = [
        'awl/dba/awl-tables', 'awl/dba/schema-management', 'davical/dba/davical',
        'davical/dba/supported_locales', 'davical/dba/views/dav_principal',
        'davical/dba/caldav_functions', 'davical/dba/rrule_functions', 'davical/dba/base-data',
    ];
    foreach ($files as $file) {
        pg_query($db, file_get_contents("$share/$file.sql")) ?: throw new RuntimeException($file);
    }
    // A check constraint calls this function, and a dump is restored with an empty search path.
    pg_query($db, 'alter function real_path_exists set search_path = public');
    @mkdir("$share/davical/config");
    // Automatic scheduling would look other servers up in the DNS.
    file_put_contents("$share/davical/config/config.php", '<?php
        $c->pg_connect[] = "dbname=" . getenv("PGDATABASE");
        $c->enable_auto_schedule = false;
        $c->default_privileges = ["read-free-busy"];');
}

function period(string $kind, int $start, ?string $zone): array
{
    if ($kind === 'VJOURNAL') {
        return ['DTSTART' => stamp($start)];
    }
    if ($kind === 'VTODO') {
        return [
            'DTSTART' => maybe(40, stamp($start)),
            'DUE' => maybe(80, stamp($start + 86400 * mt_rand(1, 20))),
            'PRIORITY' => maybe(60, one([5, 1, 9])),
            'PERCENT-COMPLETE' => maybe(60, 25 * mt_rand(0, 4)),
            'STATUS' => one(['NEEDS-ACTION', 'IN-PROCESS', 'COMPLETED']),
        ];
    }
    $minutes = one([60, 30, 90, 120, 15]);
    $end = $start + 60 * $minutes;
    $times = match (true) {
        $zone !== null => [
            "DTSTART;TZID=$zone" => rtrim(stamp($start), 'Z'),
            "DTEND;TZID=$zone" => rtrim(stamp($end), 'Z'),
        ],
        (bool) maybe(15) => ['DTSTART;VALUE=DATE' => gmdate('Ymd', $start)],
        (bool) maybe(20) => ['DTSTART' => stamp($start), 'DURATION' => "PT{$minutes}M"],
        default => ['DTSTART' => stamp($start), 'DTEND' => stamp($end)],
    };
    $rule = 'FREQ=' . one(['WEEKLY', 'DAILY']) . maybe(65, ';COUNT=' . mt_rand(2, 12));
    return $times + [
        'RRULE' => maybe(22, $rule),
        'TRANSP' => maybe(70, one(['OPAQUE', 'TRANSPARENT'])),
        'STATUS' => maybe(50, one(['CONFIRMED', 'TENTATIVE', 'CANCELLED'])),
    ];
}

// What an entry keeps through its edits.
function newEntry(string $uid, int $now): array
{
    $kind = maybe(75, 'VEVENT') ?? one(['VTODO', 'VJOURNAL']);
    $zone = $kind === 'VEVENT' ? maybe(30, one(array_keys(ZONES))) : null;
    $start = 1800 * (intdiv($now, 1800) + mt_rand(1, 2000));
    return [
        'kind' => $kind, 'uid' => $uid, 'zone' => $zone, 'created' => maybe(80, stamp($now)),
        'period' => period($kind, $start, $zone), 'meeting' => $kind === 'VEVENT' && maybe(30),
    ];
}

function calendarText(array $entry, string $owner, array $users, int $now): array
{
    $inner = [];
    if ($entry['meeting']) {
        $inner[] = ["ORGANIZER:mailto:$owner@dav.invalid"];
        foreach (array_unique(array_map(fn () => one($users), range(0, mt_rand(0, 4)))) as $guest) {
            $inner[] = [
                'ATTENDEE' . maybe(80, ';CN=' . ucfirst($guest))
                . ';PARTSTAT=' . one(['ACCEPTED', 'NEEDS-ACTION', 'DECLINED'])
                . maybe(60, ';ROLE=' . one(['REQ-PARTICIPANT', 'OPT-PARTICIPANT', 'CHAIR']))
                . maybe(50, ';RSVP=' . one(['TRUE', 'FALSE'])) . ":mailto:$guest@dav.invalid",
            ];
        }
    }
    while ($entry['kind'] === 'VEVENT' && maybe(38)) {
        $mail = maybe(25);
        $inner[] = block('VALARM', [
            'ACTION' => $mail ? 'EMAIL' : 'DISPLAY',
            'TRIGGER' => '-PT' . one([15, 5, 30, 60, 120]) . 'M',
            'SUMMARY' => $mail ? 'Soon: ' . one(TOPICS) : null,
            'DESCRIPTION' => one(['Reminder', 'Leave now', 'Prepare']),
        ]);
    }
    $zone = [];
    if ($entry['zone']) {
        $offset = ZONES[$entry['zone']];
        $rule = ['DTSTART' => '19700101T000000', 'TZOFFSETFROM' => $offset, 'TZOFFSETTO' => $offset];
        $zone = block('VTIMEZONE', ['TZID' => $entry['zone']], block('STANDARD', $rule));
    }
    $fields = [
        'UID' => $entry['uid'], 'DTSTAMP' => stamp($now), 'CREATED' => $entry['created'],
        'LAST-MODIFIED' => maybe(60, stamp($now - mt_rand(0, 600))),
        'SUMMARY' => one(TOPICS) . ' ' . mt_rand(1, 40),
        'LOCATION' => maybe(50, 'Room ' . mt_rand(1, 12)),
        'DESCRIPTION' => maybe(40, 'Notes on ' . one(TOPICS)),
        'CLASS' => maybe(40, one(['PUBLIC', 'PRIVATE', 'CONFIDENTIAL'])),
        'URL' => maybe(15, 'https://dav.invalid/' . mt_rand(1, 99)),
    ];
    $item = block($entry['kind'], $fields + $entry['period'], ...$inner);
    return block('VCALENDAR', ['VERSION' => '2.0', 'PRODID' => '-//filler//EN'], $zone, $item);
}

function cardText(string $uid, int $now): array
{
    [$first, $last, $lines] = [one(FIRST_NAMES), one(LAST_NAMES), []];
    $type = fn (string ...$types) => maybe(80, ';TYPE=' . one($types));
    while (maybe(55)) {
        $lines[] = 'TEL' . $type('CELL', 'WORK', 'HOME') . ':555-0' . mt_rand(100, 199);
    }
    while (maybe(50)) {
        $lines[] = 'EMAIL' . $type('WORK', 'HOME') . ":$first" . mt_rand(1, 999) . '@dav.invalid';
    }
    while (maybe(38)) {
        $lines[] = 'ADR' . $type('HOME', 'WORK') . ':' . implode(';', [
            maybe(15, 'Box ' . mt_rand(1, 99)), maybe(25, 'Flat ' . mt_rand(1, 9)),
            mt_rand(1, 200) . ' ' . one(FIRST_NAMES) . ' Rd', one(LAST_NAMES) . 'ton',
            maybe(60, one(LAST_NAMES)), mt_rand(10000, 99999), one(['US', 'DE', 'FR']),
        ]);
    }
    return block('VCARD', [
        'VERSION' => one(['3.0', '4.0']), 'UID' => $uid, 'REV' => stamp($now),
        'FN' => maybe(15, 'Dr ') . "$first $last", 'N' => "$last;$first;;;",
        'NICKNAME' => maybe(25, strtolower($first)), 'NOTE' => maybe(25, 'Met at ' . one(TOPICS)),
        'ORG' => maybe(50, one(LAST_NAMES) . ' Ltd'), 'URL' => maybe(20, "https://$first.invalid"),
        'FBURL' => maybe(10, "https://dav.invalid/busy/$uid"),
        'CALURI' => maybe(10, "https://dav.invalid/calendar/$uid"),
        'CALADRURI' => maybe(10, "mailto:$first@dav.invalid"),
    ], $lines);
}

function save(string $path, array $entry, array $users, int $now): void
{
    $owner = explode('/', $path)[1];
    $card = $entry['kind'] === 'VCARD';
    $lines = $card ? cardText($entry['uid'], $now) : calendarText($entry, $owner, $users, $now);
    send('PUT', $path, implode("\r\n", $lines) . "\r\n", [
        'CONTENT_TYPE' => $card ? 'text/vcard' : 'text/calendar',
        'user' => maybe(12, 'secretary') ?? $owner,
    ]);
}

function grant(string $path, string $user, string $privilege): void
{
    send('ACL', $path, "<acl xmlns='DAV:'><ace><principal><href>/caldav.php/$user/</href>"
        . "</principal><grant><privilege><$privilege/></privilege></grant></ace></acl>");
}

mt_srand(24);
putenv('PGTZ=UTC');
$unpacked = getenv('UNPACKED');
// DAViCal would prefer the machine's own /etc/davical, and so another database, to our settings.
ini_set('open_basedir', dirname($unpacked));
install("$unpacked/usr/share");
chdir("$unpacked/usr/share/davical/htdocs");
$_SERVER['SERVER_NAME'] = 'dav.invalid';
require './always.php';
require_once 'auth-functions.php';
set_exception_handler(null); // its own handler ends with a status of 0

$users = ['secretary', ...array_map(fn ($number) => "user$number", range(1, 44))];
$calendars = [];
foreach ($users as $user) {
    $name = one(FIRST_NAMES) . ' ' . one(LAST_NAMES);
    (new Principal('username', $user))->Create([
        'username' => $user, 'password' => session_salted_sha1(PASSWORD), 'fullname' => $name,
        'displayname' => maybe(30, ucfirst($user)) ?? $name, 'email' => "$user@dav.invalid",
        'type_id' => maybe(12, 2) ?? 1,
    ]);
    CreateHomeCollections($user);
    $calendars[$user] = ["/$user/calendar/"];
}
array_shift($users);
foreach ($users as $user) {
    grant("/$user/", 'secretary', 'all');
    for ($number = 1; maybe(45); $number++) {
        send('MKCALENDAR', $calendars[$user][] = "/$user/project$number/");
        send('PROPPATCH', end($calendars[$user]), "<propertyupdate xmlns='DAV:'><set><prop>"
            . '<displayname>' . one(TOPICS) . '</displayname>'
            . "<calendar-color xmlns='http://apple.com/ns/ical/'>#" . mt_rand(100000, 999999)
            . '</calendar-color></prop></set></propertyupdate>');
    }
}

[$entries, $now] = [[], 1700000000];
for ($step = 0; $step < 700; $step++) {
    $now += mt_rand(60, 20000);
    $uid = substr(md5("entry $step"), 0, 16);
    if ($step < 60 || maybe(68)) {
        $user = one($users);
        $entry = maybe(33, ['kind' => 'VCARD', 'uid' => $uid]) ?? newEntry($uid, $now);
        $card = $entry['kind'] === 'VCARD';
        $path = $card ? "/$user/addresses/$uid.vcf" : one($calendars[$user]) . "$uid.ics";
        save($path, $entries[$path] = $entry, $users, $now);
        continue;
    }
    $path = array_rand($entries);
    $entry = $entries[$path];
    if (maybe(55)) {
        if ($entry['kind'] !== 'VCARD' && !$entry['meeting'] && maybe(50)) {
            $start = 1800 * (intdiv($now, 1800) + mt_rand(1, 500));
            $entry['period'] = period($entry['kind'], $start, $entry['zone']);
        }
        save($path, $entries[$path] = $entry, $users, $now);
    } elseif ($entry['kind'] === 'VCARD' || maybe(40)) {
        send('DELETE', $path);
        unset($entries[$path]);
    } else {
        $owner = maybe(30, one($users)) ?? explode('/', $path)[1];
        $to = one($calendars[$owner]) . basename($path);
        if ($to !== $path) {
            send('MOVE', $path, '', ['HTTP_DESTINATION' => SITE . $to, 'user' => 'secretary']);
            unset($entries[$path]);
            $entries[$to] = $entry;
        }
    }
}

foreach ($users as $user) {
    if (isset($calendars[$user][1]) && maybe(35)) {
        $from = array_pop($calendars[$user]);
        if (maybe(25)) {
            send('DELETE', $from);
        } else {
            send('MKCOL', "/$user/archive/");
            $calendars[$user][] = $to = "/$user/archive/" . basename($from) . '/';
            send('MOVE', $from, '', ['HTTP_DESTINATION' => SITE . $to]);
        }
    }
}
for ($number = 0; $number < 50; $number++) {
    [$owner, $reader] = [one($users), $users[array_rand($users)]];
    $path = one($calendars[$owner]);
    if ($owner !== $reader) {
        grant($path, $reader, one(['read', 'all']));
        send('BIND', "/$reader/", "<bind xmlns='DAV:'><segment>shared$number</segment>"
            . "<href>/caldav.php$path</href></bind>");
    }
    if (maybe(40)) {
        send('MKTICKET', $path, "<ticketinfo xmlns='DAV:'><privilege><read/></privilege>"
            . '<timeout>Second-86400</timeout></ticketinfo>');
    }
}
for ($number = 0; $number < 110; $number++) {
    $form = http_build_query(['username' => one($users), 'password' => PASSWORD]);
    request('index.php', $form, [
        'REQUEST_METHOD' => 'POST', 'CONTENT_TYPE' => 'application/x-www-form-urlencoded',
    ]);
}
