<?php
// A fleet that Zabbix watches. Operators call its API, and hosts push their readings to its server.
// The readings cover the hours before the run, because the server drops those that are too old.

const SHIFTS = 4;
const SHIFT_HOURS = 3;
const SITES = ['north', 'south', 'east', 'west'];
const ROLES = ['web', 'database', 'queue', 'cache', 'hypervisor'];
const MOUNTS = ['/', '/var', '/home', '/srv', '/backup'];
const TRAPPER = 2;
const DEPENDENT = 18;
const DECIMAL = 0;
const WORDS = 1;
const WHOLE = 3;

// The choices have a generator of their own, which the application cannot disturb.
function seed(int $seed): void
{
    $GLOBALS['dice'] = new Random\Randomizer(new Random\Engine\Mt19937($seed));
}

seed(0);

function below(int $limit): int
{
    return $GLOBALS['dice']->getInt(0, $limit - 1);
}

function one(array $items)
{
    return array_values($items)[min(below(count($items)), below(count($items)))];
}

function some(array $items, int $percent): array
{
    return array_filter($items, fn () => below(100) < $percent);
}

// Turns [name => value] into the list of objects that the API takes.
function pairs(array $values, string $key = 'tag'): array
{
    return array_map(fn ($name) => [$key => $name, 'value' => "$values[$name]"], array_keys($values));
}

function rows(string $query): array
{
    static $connection = null;
    return pg_fetch_all(pg_query($connection ??= pg_connect('', PGSQL_CONNECT_FORCE_NEW), $query));
}

function column(string $query): array
{
    return array_map('current', rows($query));
}

// The schema and the stock data.

$root = getenv('UNPACKED');
$installer = pg_connect('', PGSQL_CONNECT_FORCE_NEW);
foreach (['schema', 'images', 'data'] as $part) {
    $script = file_get_contents("compress.zlib://$root/usr/share/zabbix-server-pgsql/$part.sql.gz");
    pg_query($installer, $script) or exit(1);
}
pg_query($installer, 'analyze');

// The API, in this process.

$home = sys_get_temp_dir() . '/zabbix-' . bin2hex(random_bytes(4));
mkdir($home, 0700);
file_put_contents("$home/frontend.php", '<?php $DB = ' . var_export([
    'TYPE' => 'POSTGRESQL', 'SERVER' => getenv('PGHOST'), 'PORT' => getenv('PGPORT'),
    'DATABASE' => getenv('PGDATABASE'), 'USER' => getenv('PGUSER'),
    'PASSWORD' => getenv('PGPASSWORD'), 'DOUBLE_IEEE754' => true,
], true) . ';');
$server = null;
register_shutdown_function(function () use ($home) {
    stop();
    array_map('unlink', glob("$home/*"));
    rmdir($home);
});

ini_set('memory_limit', '1G');
$_SERVER['REMOTE_ADDR'] = '127.0.0.1';
chdir("$root/usr/share/zabbix");
require 'include/classes/core/APP.php';

class Frontend extends APP
{
    protected function loadConfigFile()
    {
        $this->config = (new CConfigFile("$GLOBALS[home]/frontend.php"))->load();
    }
}

Frontend::getInstance()->run(APP::EXEC_MODE_API);
ini_set('display_errors', 'stderr');
$client = API::getWrapper()->getClient();
API::setWrapper();

function call(string $method, array $parameters, ?string $session)
{
    $reply = $GLOBALS['client']->callMethod(...[...explode('.', $method), $parameters, $session]);
    if ($reply->errorCode) {
        throw new RuntimeException("$method: $reply->errorMessage " . json_encode($parameters));
    }
    return $reply->data;
}

function api(string $method, array $parameters)
{
    return call($method, $parameters, one($GLOBALS['sessions']));
}

function create(string $kind, array $fields): string
{
    return current(current(api("$kind.create", $fields)));
}

// The server. It polls nothing, and listens on the loopback address alone.

do {
    $port = random_int(20000, 32767); // it accepts none that is higher
} while (!$probe = @stream_socket_server("tcp://127.0.0.1:$port"));
fclose($probe);
$settings = [
    'DBHost' => getenv('PGHOST'), 'DBPort' => getenv('PGPORT'), 'DBName' => getenv('PGDATABASE'),
    'DBUser' => getenv('PGUSER'), 'DBPassword' => getenv('PGPASSWORD'),
    'ListenIP' => '127.0.0.1', 'ListenPort' => $port, 'LogFile' => "$home/log",
    'PidFile' => "$home/pid", 'SocketDir' => $home, 'AlertScriptsPath' => $home,
    'AllowRoot' => 1, 'AllowUnsupportedDBVersions' => 1, 'CacheSize' => '64M',
    'HousekeepingFrequency' => 0, 'ProblemHousekeepingFrequency' => 1,
];
$idle = ['Pollers', 'PollersUnreachable', 'HistoryPollers', 'HTTPPollers', 'ODBCPollers',
    'ProxyPollers', 'Pingers', 'Discoverers'];
$single = ['Trappers', 'Preprocessors', 'DBSyncers', 'LLDProcessors', 'Alerters'];
foreach ([$idle, $single] as $count => $kinds) {
    $settings += array_fill_keys(array_map(fn ($kind) => "Start$kind", $kinds), $count);
}
foreach ($settings as $name => $value) {
    file_put_contents("$home/server.conf", "$name=$value\n", FILE_APPEND);
}
symlink('/bin/true', "$home/page");

function await(string $what, callable $done): void
{
    for ($deadline = time() + 120; !$done(); usleep(100_000)) {
        if (time() > $deadline || !proc_get_status($GLOBALS['server'])['running']) {
            $log = substr(file_get_contents("$GLOBALS[home]/log"), -3000);
            throw new RuntimeException("The server did not $what:\n$log");
        }
    }
}

// It reads the configuration and the maintenance periods as it starts.
function start(): void
{
    global $root, $home, $port, $server;
    $command = ["$root/usr/sbin/zabbix_server", '--foreground', '--config', "$home/server.conf"];
    $log = ['file', "$home/log", 'a'];
    $server = proc_open($command, [1 => $log, 2 => $log], $pipes, $home, ['MIBS' => ''] + getenv());
    await('start', fn () => @fsockopen('127.0.0.1', $port));
}

// It writes the trends of the last hour as it stops.
function stop(): void
{
    global $server;
    if ($server) {
        proc_terminate($server);
        proc_close($server);
        $server = null;
    }
}

// Waits until no work is queued, and nothing has been written for two seconds.
function settle(): void
{
    [$last, $since] = [null, microtime(true)];
    await('settle', function () use (&$last, &$since) {
        [$state] = rows('select pg_snapshot_xmax(pg_current_snapshot()) as written,
            exists (select from task where status in (1, 2))
            or exists (select from alerts where status in (0, 3))
            or exists (select from escalations where nextcheck = 0) as busy');
        if ($state !== $last) {
            [$last, $since] = [$state, microtime(true)];
        }
        return $state['busy'] === 'f' && microtime(true) - $since > 2;
    });
}

function push(array $readings): void
{
    foreach (array_chunk($readings, 1000) as $batch) {
        $body = json_encode(['request' => 'sender data', 'data' => $batch]);
        $socket = fsockopen('127.0.0.1', $GLOBALS['port']);
        fwrite($socket, "ZBXD\1" . pack('P', strlen($body)) . $body);
        $reply = substr(stream_get_contents($socket), 13);
        if (!str_contains($reply, 'failed: 0;')) {
            throw new RuntimeException("The server refused readings: $reply");
        }
    }
}

// People, and who is paged.

$sessions = [call('user.login', ['username' => 'Admin', 'password' => 'zabbix'], null)];
api('host.update', ['hostid' => column('select hostid from hosts where status = 0')[0], 'status' => 1]);
$groups = [];
foreach ([...SITES, ...ROLES, 'templates'] as $name) {
    $groups[$name] = create('hostgroup', ['name' => "Fleet/$name"]);
}
$pager = create('mediatype', ['name' => 'Pager', 'type' => 1, 'exec_path' => 'page']);
foreach (SITES as $place => $site) {
    $team = create('usergroup', [
        'name' => "On call, $site", 'rights' => [['id' => $groups[$site], 'permission' => 3]],
    ]);
    foreach ([1, 2] as $rank) {
        $name = 'operator' . (2 * $place + $rank);
        $password = 'only-for-a-benchmark';
        create('user', [
            'username' => $name, 'passwd' => $password, 'roleid' => 3,
            'usrgrps' => [['usrgrpid' => $team]],
            'medias' => [['mediatypeid' => $pager, 'sendto' => "pager-$site-$rank"]],
        ]);
        $sessions[] = call('user.login', ['username' => $name, 'password' => $password], null);
    }
    $message = ['default_msg' => 0, 'subject' => '{EVENT.STATUS}: {EVENT.NAME}', 'message' => '{HOST.NAME}'];
    $page = [
        'operationtype' => 0, 'opmessage' => $message + ['mediatypeid' => $pager],
        'opmessage_grp' => [['usrgrpid' => $team]],
    ];
    create('action', [
        'name' => "Page $site", 'eventsource' => 0, 'esc_period' => '1h',
        'filter' => ['evaltype' => 0, 'conditions' => [
            ['conditiontype' => 0, 'operator' => 0, 'value' => $groups[$site]],
            ['conditiontype' => 4, 'operator' => 5, 'value' => '3'],
        ]],
        'operations' => [$page, $page + ['esc_step_from' => 2, 'esc_step_to' => 3]],
        'recovery_operations' => [['operationtype' => 11, 'opmessage' => $message]],
    ]);
}
foreach (column('select actionid from actions where eventsource = 3 order by 1') as $action) {
    api('action.update', ['actionid' => $action, 'status' => 0]);
}

// Templates. A gauge is its name, units, type, usual value, and the limit at which it is a problem.

const GAUGES = [
    'base' => [
        'cpu.busy' => ['Processor in use', '%', DECIMAL, 45, 80],
        'memory.used' => ['Memory in use', 'B', WHOLE, 6_000_000_000, 11_000_000_000],
        'processes' => ['Processes', '', WHOLE, 240, null],
    ],
    'web' => [
        'web.latency' => ['Time to answer', 's', DECIMAL, 0.3, 0.5],
        'web.clients' => ['Open connections', '', WHOLE, 400, 750],
    ],
    'database' => [
        'db.lag' => ['Replica lag', 's', DECIMAL, 4, 7],
        'db.locks' => ['Waiting locks', '', WHOLE, 12, 21],
    ],
    'queue' => [
        'queue.depth' => ['Messages waiting', '', WHOLE, 3000, 5000],
        'queue.rate' => ['Messages handled', 'mps', DECIMAL, 90, null],
    ],
    'cache' => ['cache.misses' => ['Misses', '%', DECIMAL, 12, 20]],
    'hypervisor' => ['board.heat' => ['Board temperature', 'C', DECIMAL, 40, 72]],
    'guest' => ['guest.steal' => ['Time stolen', '%', DECIMAL, 5, 9]],
];

// A fact is its field of the inventory, and the values that hosts report.
const FACTS = [
    'fact.system' => [5, ['Debian 12.4', 'Debian 12.5', 'Debian 11.9', 'Alma 9.3', 'Ubuntu 22.04']],
    'fact.hardware' => [14, ['8 cores, 16 GB', '16 cores, 64 GB', '4 cores, 16 GB', '32 cores, 128 GB']],
    'fact.release' => [16, ['shop 4.1', 'shop 4.2', 'shop 4.3', 'shop 5.0', 'shop 5.1']],
];

function trigger(string $name, string $series, $limit, string $scope): array
{
    $test = one(["last($series)", "min($series,#2)", "avg($series,#3)"]);
    $fields = [
        'description' => $name, 'expression' => "$test>$limit", 'priority' => 1 + below(5),
        'manual_close' => min(1, below(4)), 'tags' => pairs(['scope' => $scope]),
        'comments' => "The limit is $limit. See the runbook on $scope.",
        'opdata' => one(['', 'Now {ITEM.LASTVALUE1}']),
    ];
    $recovery = ['recovery_mode' => 1, 'recovery_expression' => "last($series)<" . 0.9 * $limit];
    return below(3) ? $fields : $fields + $recovery;
}

function graph(string $name, array $items): array
{
    return [
        'name' => $name, 'width' => one([900, 1200, 600]), 'height' => one([200, 300]),
        'graphtype' => below(2), 'show_legend' => min(1, below(4)),
        'gitems' => array_map(
            fn ($item) => ['itemid' => $item, 'color' => sprintf('%06X', below(1 << 24))], $items
        ),
    ];
}

$templates = [];
foreach (GAUGES as $role => $gauges) {
    $template = $templates[$role] = create('template', [
        'host' => "Fleet $role", 'groups' => [['groupid' => $groups['templates']]],
        'templates' => in_array($role, ROLES) ? [['templateid' => $templates['base']]] : [],
    ]);
    $items = [];
    foreach ($gauges as $key => [$name, $units, $type, , $limit]) {
        $items[] = create('item', [
            'hostid' => $template, 'key_' => $key, 'name' => $name, 'type' => TRAPPER,
            'units' => $units, 'value_type' => $type, 'history' => one(['7d', '30d', '90d']),
            'tags' => pairs(['component' => strtok($key, '.')]),
        ]);
        if ($limit) {
            create('trigger', trigger("$name too high on {HOST.NAME}", "/Fleet $role/$key", $limit, $role));
        }
    }
    create('graph', graph("Load, $role", $items));
}
$onBase = ['hostid' => $templates['base'], 'type' => TRAPPER];
foreach (FACTS as $key => [$field]) {
    create('item', $onBase + [
        'key_' => $key, 'name' => ucfirst(substr($key, 5)), 'value_type' => WORDS, 'inventory_link' => $field,
    ]);
}
$report = create('item', $onBase + ['key_' => 'backup', 'name' => 'Backup report', 'value_type' => 4]);
foreach (['bytes' => 'B', 'seconds' => 's'] as $field => $units) {
    create('item', [
        'type' => DEPENDENT, 'master_itemid' => $report, 'key_' => "backup.$field",
        'name' => "Backup, $field", 'units' => $units, 'value_type' => WHOLE,
        'preprocessing' => [
            ['type' => 12, 'params' => "$.$field", 'error_handler' => 0, 'error_handler_params' => ''],
        ],
    ] + $onBase);
}

$rule = create('discoveryrule', $onBase + ['key_' => 'mounts', 'name' => 'Mounts', 'lifetime' => '7d']);
$prototypes = [];
foreach (['used' => ['%', DECIMAL, 85], 'files' => ['', WHOLE, 90_000]] as $what => [$units, $type, $limit]) {
    $prototypes[] = create('itemprototype', $onBase + [
        'ruleid' => $rule, 'key_' => "mount.{$what}[{#MOUNT}]", 'name' => "{#MOUNT}: $what",
        'units' => $units, 'value_type' => $type, 'history' => $units ? '30d' : '14d',
        'trends' => $units ? '365d' : '90d', 'description' => "Reported by the $what probe.",
    ]);
    $series = "/Fleet base/mount.{$what}[{#MOUNT}]";
    create('triggerprototype', trigger("{#MOUNT} is filling up ($what)", $series, $limit, 'storage'));
}
create('graphprototype', graph('Space on {#MOUNT}', $prototypes));

$rule = create('discoveryrule', [
    'hostid' => $templates['hypervisor'], 'type' => TRAPPER, 'key_' => 'guests', 'name' => 'Guests',
    'lifetime' => '2d',
]);
foreach (['vm', 'box'] as $kind) {
    create('hostprototype', [
        'ruleid' => $rule, 'host' => "$kind-{#GUEST}", 'name' => ucfirst($kind) . ' {#GUEST}',
        'groupLinks' => [['groupid' => $groups['hypervisor']]],
        'groupPrototypes' => [['name' => "Guests/$kind/{#POOL}"]],
        'templates' => [['templateid' => $templates['guest']]],
    ]);
}

// Hosts and services.

function interfaces(int $number): array
{
    $address = ['useip' => 1, 'ip' => "192.0.2.$number", 'dns' => '', 'port' => '10050'];
    return [['type' => 1, 'main' => 1] + $address];
}

function enrol(): void
{
    global $groups, $templates;
    static $number = 0;
    [$site, $role] = [one(SITES), ROLES[below(count(ROLES))]];
    $number++;
    create('host', [
        'host' => "$role$number.$site", 'name' => below(3) ? ucfirst("$role $number ($site)") : '',
        'groups' => [['groupid' => $groups[$site]], ['groupid' => $groups[$role]]],
        'templates' => [['templateid' => $templates[$role]]], 'interfaces' => interfaces($number),
        'tags' => pairs(['site' => $site, 'role' => $role]), 'inventory_mode' => 1,
        'inventory' => ['location' => ucfirst($site), 'site_rack' => 'R' . (1 + below(12))],
    ]);
}

for ($count = 0; $count < 48; $count++) {
    enrol();
}

// These are prepared from stock templates, and are not yet in service.
$stock = ['Linux by Zabbix agent', 'Nginx by HTTP', 'Generic by SNMP', 'Apache by HTTP'];
for ($number = 0; $number < 12; $number++) {
    $name = $stock[$number % count($stock)];
    $agent = interfaces(200 + $number)[0];
    $snmp = ['type' => 2, 'port' => '161', 'details' => ['version' => 2, 'community' => 'fleet']];
    create('host', [
        'host' => "spare$number", 'status' => 1, 'groups' => [['groupid' => $groups[one(SITES)]]],
        'templates' => rows("select hostid as templateid from hosts where host = '$name'"),
        'interfaces' => [$agent, $snmp + $agent],
    ]);
}

function service(string $name, ?string $parent, array $tags = []): string
{
    return create('service', [
        'name' => $name, 'algorithm' => $parent && !below(3) ? 1 : 2, 'sortorder' => below(10),
        'parents' => $parent ? [['serviceid' => $parent]] : [], 'problem_tags' => pairs($tags),
    ]);
}

$shop = service('Shop', null);
foreach (SITES as $site) {
    $region = service("Shop, $site", $shop);
    foreach (ROLES as $role) {
        $tier = service(ucfirst("$role, $site"), $region);
        foreach (['base', 'storage', $role] as $scope) {
            service(ucfirst("$role, $site: $scope"), $tier, compact('site', 'role', 'scope'));
        }
    }
}

// What the hosts report.

function reading(array $item, int $clock, string $value): array
{
    return ['host' => $item['host'], 'key' => $item['key_'], 'clock' => $clock,
        'ns' => below(1_000_000_000), 'value' => $value];
}

function watched(string $flags): array
{
    return rows("select host, key_, value_type from items i join hosts h using (hostid)
        where h.status = 0 and h.flags <> 2 and i.status = 0 and type = 2 and i.flags in ($flags)
        and not exists (select from item_discovery d where d.itemid = i.itemid and ts_delete > 0)
        and not exists (select from host_discovery d where d.hostid = h.hostid and ts_delete > 0)
        order by host, key_");
}

// A gauge wanders around its usual value, and now and then its probe fails.
function measure(array $item): string
{
    static $levels = [];
    $key = strtok($item['key_'], '[');
    if (isset(FACTS[$key])) {
        return one(FACTS[$key][1]);
    }
    if ($key === 'backup') {
        return json_encode(['bytes' => below(1 << 30), 'seconds' => 30 + below(900)]);
    }
    $usual = array_merge(...array_values(GAUGES))[$key][3] ?? ($key === 'mount.used' ? 50 : 50_000);
    $series = "$item[host] $item[key_]";
    $load = 0.6 + crc32($series) % 120 / 100;
    $level = &$levels[$series];
    $level = 0.85 * ($level ?? $load) + 0.15 * $load + (below(2001) - 1000) / 4500 + (below(70) ? 0 : 0.9);
    return (string) round($usual * max(0.05, $level), $item['value_type'] == WHOLE ? 0 : 3);
}

function report(int $from): void
{
    [$readings, $valid] = [[], 0];
    $until = $from + SHIFT_HOURS * 3600;
    foreach (watched('0, 4') as $item) {
        $numeric = in_array($item['value_type'], [DECIMAL, WHOLE]);
        $period = $numeric ? one([900, 600, 1500]) : 9000;
        $breaks = $numeric && !below(25) ? $until - below(4000) : $until;
        $first = $from + below($period);
        for ($clock = $first; $clock < $until; $clock += $period + below(200) - 100) {
            $value = $clock < $breaks ? measure($item) : one(['timeout', 'no such probe', 'denied']);
            $readings[] = reading($item, $clock, $value);
            $valid += $item['value_type'] == DECIMAL && $clock < $breaks;
        }
    }
    usort($readings, fn ($a, $b) => $a['clock'] <=> $b['clock']);
    push($readings);
    await('store readings', fn () => column("select count(*) from history where clock >= $from")[0] >= $valid);
}

// Mounts and guests come and go.
function announce(): void
{
    static $present = [];
    [$readings, $now] = [[], time()];
    foreach (watched('1') as $rule) {
        $mounts = $rule['key_'] === 'mounts';
        $all = $mounts ? MOUNTS : [1, 2, 3, 4, 5, 6];
        $known = &$present["$rule[host] $rule[key_]"];
        $kept = [$all[0], ...some($known ?? [], 88), ...some($all, $known ? 6 : 35)];
        $known = array_values(array_unique($kept));
        $found = array_map(fn ($name) => $mounts ? ['{#MOUNT}' => $name] : [
            '{#GUEST}' => "$name.$rule[host]", '{#POOL}' => $rule['host'] . '/' . $name % 4,
        ], $known);
        $readings[] = reading($rule, $now, json_encode($found));
    }
    push($readings);
    $done = "select count(distinct p.parent_itemid) from (
        select p.parent_itemid, d.lastcheck
        from item_discovery d join item_discovery p on p.itemid = d.parent_itemid union all
        select p.parent_itemid, d.lastcheck
        from host_discovery d join host_discovery p on p.hostid = d.parent_hostid
    ) p where lastcheck >= $now";
    await('discover', fn () => column($done)[0] == count($readings));
}

// What the operators do.

function triage(): void
{
    $problems = rows('select eventid, r_eventid, manual_close, acknowledged, severity
        from problem join triggers on triggerid = objectid where source = 0 order by clock, ns');
    foreach ($problems as $problem) {
        if (below(100) >= ($problem['r_eventid'] ? 10 : 45)) {
            continue;
        }
        $update = ['eventids' => $problem['eventid'], 'action' => 0];
        if (below(5)) {
            $update['action'] |= $problem['acknowledged'] ? (below(2) ? 16 : 0) : 2;
        }
        if (!below(4)) {
            $update['action'] |= 8;
            $update['severity'] = ($problem['severity'] + below(4)) % 5 + 1;
        }
        if (!$problem['r_eventid'] && $problem['manual_close'] && !below(5)) {
            $update['action'] |= 1;
        }
        if (!$update['action'] || below(2)) {
            $update['action'] |= 4;
            $update['message'] = one(['Looking.', 'Known, ticket ' . below(900) . '.', 'Restarted.']);
        }
        api('event.acknowledge', $update);
    }
}

function reconfigure(int $shift): void
{
    global $templates, $prototypes;
    $ours = 'hostid in (' . implode(', ', $templates) . ') and items.templateid is null and items.flags = 0';
    foreach (some(rows("select itemid, name from items where $ours order by 1"), 15) as $item) {
        api('item.update', ['name' => "$item[name] (v$shift)"] + $item);
    }
    $triggers = "select distinct triggerid from functions join items using (itemid)";
    foreach (some(column("$triggers where $ours order by 1"), 20) as $trigger) {
        api('trigger.update', ['triggerid' => $trigger, 'priority' => 1 + below(5)]);
    }
    api('itemprototype.update', ['itemid' => one($prototypes), 'history' => (20 + $shift) . 'd']);

    // A host may depart from its template in some settings.
    $inherited = 'from items i join hosts h using (hostid) where h.status = 0 and i.flags = 0';
    foreach (some(column("select itemid $inherited order by host, key_"), 3) as $item) {
        api('item.update', ['itemid' => $item] + one([
            ['history' => '3d'], ['description' => 'Noisy on this host.'], ['history' => '180d'],
        ]));
    }
    $watching = "select triggerid from triggers where triggerid in
        (select triggerid from functions where itemid in (select itemid $inherited)) order by 1";
    foreach (some(column($watching), 4) as $trigger) {
        api('trigger.update', ['triggerid' => $trigger] + one([
            ['priority' => 1 + below(5)], ['comments' => 'Ask the owner first.'],
        ]));
    }

    $hosts = rows('select hostid, host from hosts where status = 0 and flags = 0 order by 1');
    foreach (some($hosts, 8) as $host) {
        api('host.update', ['hostid' => $host['hostid'], 'name' => "$host[host], rack " . below(12)]);
    }
    api('host.delete', [$hosts[below(count($hosts))]['hostid']]);
    enrol();
    enrol();
}

// No host is in two windows. A window that is over leaves its hosts in service.
function maintain(): void
{
    $free = column('select hostid from hosts where status = 0 and flags = 0
        and hostid not in (select hostid from maintenances_hosts) order by 1');
    $hosts = some($free, 15) ?: [$free[0]];
    $begins = intdiv(time(), 3600) * 3600 - 60 * below(600);
    static $number = 0;
    $length = ++$number % 4 ? 3600 * (14 + below(30)) : 3600;
    $begins -= $length == 3600 ? 86400 : 0;
    create('maintenance', [
        'name' => "Window $number", 'maintenance_type' => (int) ($number > SHIFTS),
        'active_since' => $begins - 86400, 'active_till' => $begins + 7 * 86400,
        'hosts' => array_map(fn ($host) => ['hostid' => $host], array_values($hosts)),
        'timeperiods' => [['timeperiod_type' => 0, 'start_date' => $begins, 'period' => $length]],
    ]);
}

$began = (intdiv(time(), 3600) - SHIFTS * SHIFT_HOURS) * 3600;
start();
announce();
settle();
stop();
for ($shift = 1; $shift <= SHIFTS; $shift++) {
    seed($shift);
    reconfigure($shift);
    maintain();
    start();
    report($began + ($shift - 1) * SHIFT_HOURS * 3600);
    announce();
    settle();
    triage();
    settle();
    stop();
}
seed($shift);
maintain();
start();
settle();
stop();
