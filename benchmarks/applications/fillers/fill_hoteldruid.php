<?php
// Five months at a hotel's front desk. It fills in HotelDruid's own forms, served on loopback.

const YEAR = 2024;
const PASSWORD = 'onlyforabenchmark1';
const STAFF = [2 => 'desk', 3 => 'evening', 4 => 'sales', 5 => 'relief', 6 => 'night'];
const FIRST_NAMES = ['ash', 'birch', 'cedar', 'elm', 'fir', 'hazel', 'larch', 'oak', 'rowan'];
const STEMS = ['north', 'south', 'east', 'west', 'green', 'stone', 'mill', 'fair', 'long', 'red'];
const ENDINGS = ['field', 'wood', 'brook', 'gate', 'ford', 'hill', 'vale', 'well', 'combe'];
const NATIONS = ['Italy', 'Germany', 'France', 'Spain', 'Austria', 'Canada', 'Japan'];
const METHODS = ['Card', 'Cash', 'Transfer'];
const ORIGINS = ['Phone', 'Website', 'Agency', 'Walk-in'];
const CURRENCIES = ['Dollars' => 1.08, 'Pounds' => 0.85, 'Francs' => 0.96];
// Each has a price, is charged once (u) or nightly (s), and for the room (1) or each person (p).
const EXTRAS = [
    'Breakfast' => [8.5, 's', 'p'], 'Parking' => [12, 's', '1'], 'Final cleaning' => [25, 'u', '1'],
    'Shuttle' => [14, 'u', 'p'], 'Dinner' => [22, 's', 'p'], 'Dog' => [6, 's', '1'],
];

// A page as a browser holds it.
class Page
{
    private DOMXPath $tree;

    public function __construct(private string $html)
    {
        $document = new DOMDocument();
        $document->loadHTML($html, LIBXML_NOERROR | LIBXML_NOWARNING);
        $this->tree = new DOMXPath($document);
    }

    public function text(): string
    {
        $html = preg_replace('{<(script|select|head)\b.*?</\1>}s', '', $this->html);
        return preg_replace('/\s+/', ' ', strip_tags($html));
    }

    // The first form with a field of this name.
    public function form(string $field): ?DOMElement
    {
        return $this->tree->query("//form[.//*[@name = '$field']]")[0];
    }

    public function values(string $path): array
    {
        return array_map(fn ($node) => $node->value, iterator_to_array($this->tree->query($path)));
    }

    // Sends that form with what it shows, and with $typed. A null leaves a field out.
    public function submit(string $field, array $typed = []): Page
    {
        $form = $this->form($field) ?? throw new RuntimeException("No $field in: {$this->text()}");
        $shown = [];
        $inputs = $this->tree->query('.//*[@name][not(@disabled)]', $form);
        foreach ($inputs as $input) {
            [$name, $type] = [$input->getAttribute('name'), $input->getAttribute('type')];
            if ($input->tagName == 'select') {
                $input = $this->tree->query('.//option[@selected]', $input)[0]
                    ?? $this->tree->query('.//option', $input)[0];
            }
            $counts = match ($type) {
                'checkbox', 'radio' => $input->hasAttribute('checked'),
                'submit' => $name == $field,
                default => $input !== null,
            };
            if ($counts) {
                $shown[$name] = $input->getAttribute('value');
            }
        }
        return post(strtok($form->getAttribute('action'), '#'), $typed + $shown);
    }
}

// The server reads the time from each request. It can send no mail and fetch nothing.
function serve(string $home): string
{
    // These constants come before Debian's, which name folders of the machine's.
    file_put_contents("$home/settings.php", '<?php
        define("C_DATI_PATH", __DIR__);
        define("C_EXT_DB_DATA_PATH", "");
        define("C_CARTELLA_CREA_MODELLI", "");
        define("C_UTILIZZA_SEMPRE_DEFAULTS", "NO");
        function time() { return (int) $_SERVER["HTTP_CLOCK"]; }');
    $settings = [
        'zend_extension=opcache', 'opcache.revalidate_freq=0', "error_log=$home/errors.log",
        "auto_prepend_file=$home/settings.php", 'display_errors=0', 'log_errors=1',
        'allow_url_fopen=0', 'disable_functions=time,mail,fsockopen,stream_socket_client',
    ];
    $command = [
        PHP_BINARY, ...array_map(fn ($line) => "-d$line", $settings),
        '-S', '127.0.0.1:0', '-t', getenv('UNPACKED') . '/usr/share/hoteldruid',
    ];
    $log = ['file', "$home/server.log", 'a'];
    $server = proc_open($command, [1 => $log, 2 => $log], $pipes);
    register_shutdown_function(function () use ($server, $home) {
        proc_terminate($server);
        proc_close($server);
        exec('rm -r ' . escapeshellarg($home));
    });
    while (!preg_match('{http://127.0.0.1:\d+}', file_get_contents($log[1]), $address)) {
        proc_get_status($server)['running'] or throw new RuntimeException('PHP did not start');
        usleep(50000);
    }
    return $address[0];
}

function post(string $page, array $fields = []): Page
{
    global $home, $now, $session, $site;
    $now += mt_rand(3, 25);
    $body = http_build_query($fields + ['anno' => YEAR, 'id_sessione' => $session]);
    $answer = file_get_contents("$site/" . basename($page), context: stream_context_create(['http' => [
        'method' => 'POST', 'content' => $body, 'user_agent' => 'filler',
        'header' => ['Content-Type: application/x-www-form-urlencoded', "Clock: $now"],
    ]]));
    $errors = (string) @file_get_contents("$home/errors.log");
    @unlink("$home/errors.log");
    if ($answer === false || preg_match('/PGSQL ERROR|Fatal error/', $errors)) {
        throw new RuntimeException("$page?$body:\n" . substr($errors, -2000));
    }
    return new Page($answer);
}

// The filler's own connection only reads.
function rows(string $query): array
{
    static $db;
    $db ??= pg_connect("options='-c default_transaction_read_only=on'");
    return pg_fetch_all(pg_query($db, $query));
}

function column(string $query): array
{
    return array_map('current', rows($query));
}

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

// Nights are numbered from the first of January, as the application's periods are.
function day(int $number): string
{
    return gmdate('Y-m-d', gmmktime(0, 0, 0, 1, $number, YEAR));
}

function install(): void
{
    $page = post('creadb.php', [
        'creabase' => 1, 'tipo_db' => 'postgresql', 'database_esistente' => 'SI', 'lingua' => 'en',
        'database_phprdb' => getenv('PGDATABASE'), 'host_phprdb' => getenv('PGHOST'),
        'port_phprdb' => getenv('PGPORT'), 'user_phprdb' => getenv('PGUSER'),
        'password_phprdb' => getenv('PGPASSWORD'), 'numappartamenti' => 24, 'numletti' => 0,
    ]);
    $rooms = [];
    foreach (range(1, 24) as $n) {
        $floor = intdiv($n + 7, 8);
        $rooms += [
            "numapp$n" => 100 * $floor + ($n - 1) % 8 + 1, "piano$n" => $floor,
            "maxoccupanti$n" => one([4, 5, 3, 2, 6]), "priorita$n" => mt_rand(1, 9),
            "numcasa$n" => one(['Main', 'Garden']),
        ];
    }
    $page->submit('numapp1', $rooms + ['insappartamenti' => 1]);
    post('creaanno.php', ['tipo_periodi' => 'g', 'mese_ini' => 1, 'mese_fine' => 12]);
}

function customise(array $fields): void
{
    post('personalizza.php', $fields + ['aggiorna_qualcosa' => 'SI', 'id_utente_mod' => 'tutti']);
}

function signIn(int $user): void
{
    global $session;
    $session = '';
    $login = ['nome_utente_phpr' => STAFF[$user] ?? 'admin', 'password_phpr' => PASSWORD];
    $session = post('inizio.php', $login)->values('//input[@name = "id_sessione"]/@value')[0];
}

function hireStaff(): void
{
    foreach (STAFF as $name) {
        post('gestione_utenti.php', ['nome' => $name, 'aggiungi_utente' => 1]);
    }
    foreach (['Reception', 'Safe'] as $name) {
        $cashbox = ['tipo_tabella' => 'costi', 'crea_cassa' => 1, 'n_nome_cassa' => $name];
        post('visualizza_tabelle.php', $cashbox);
    }
    $kinds = $passwords = [];
    foreach (array_keys(STAFF) as $user) {
        $whose = ['id_utente_privilegi' => $user];
        $page = post('privilegi_utenti.php', $whose + ['attiva_anno' => YEAR, 'attiv' => 1]);
        $choices = $page->values('//input[@type = "radio"][@value = "s"]/@name');
        $granted = preg_grep('/^(ins|modp_(?!attiva)|vedi|modifica_clienti)/', $choices);
        $rights = array_fill_keys($granted, 's');
        $rights['modp_cassa_pagamenti' . YEAR] = $user % 2 ? 'Reception' : '#1#';
        $rights['modp_canc_perm' . YEAR] = 'c'; // they choose whether a cancellation leaves a record
        $page->submit('modifica_privilegi_globali', $rights)->submit('continua');
        $page->submit('modifica_privilegi_anno', $rights)->submit('continua');
        $groups = post('gestione_utenti.php', ['id_utente_mod' => $user, 'modifica_gruppi' => 'SI']);
        $boxes = $groups->values('//input[@type = "checkbox"]/@name');
        $group = $user < 4 ? ['nuovo_gruppo' => "Shift $user"] : [one($boxes) => 'SI'];
        $groups->submit('nuovo_gruppo', $group);
    }
    foreach ([1, ...array_keys(STAFF)] as $user) {
        $kinds["tipo_pass$user"] = 5;
        $passwords += ["prima_pass$user" => PASSWORD, "seconda_pass$user" => PASSWORD];
    }
    post('gestione_utenti.php')->submit('modifica_utenti', $kinds)->submit('continua', $passwords);
    signIn(1);
}

function setPrice(int $rate, int $from, int $to): void
{
    $season = sin(M_PI * $from / 366);
    post('creaprezzi.php', [
        'modifica' => 1, 'numcaselle' => 1, 'tipotariffa' => "tariffa$rate",
        'inizioperiodo1' => day($from), 'fineperiodo1' => day($to),
        'prezzoperiodo1' => 35 * $rate + round(45 * $season) + mt_rand(0, 14),
        'prezzoperiodo1p' => $rate == 1 ? 12 + round(10 * $season) + mt_rand(0, 5) : '',
    ]);
}

function setUp(): void
{
    customise(['cambianumerotariffe' => 1, 'nuovo_numero_tariffe' => 4]);
    customise(['cambianumcatpers' => 1, 'nuovo_num_cat_presone' => 2]);
    customise(['attiva_checkin' => 1]);
    foreach (CURRENCIES as $name => $rate) {
        $currency = ['nuova_valuta2' => $name, 'cambio_valuta2' => $rate];
        customise($currency + ['aggvaluta2' => 1, 'nuovo_arrotond2' => 0.01]);
    }
    foreach (METHODS as $name) {
        customise(['aggiungi_pagamento' => 1, 'nuovo_metodo_pagamento' => $name]);
    }
    foreach (ORIGINS as $name) {
        customise(['aggiungi_origine' => 1, 'nuova_origine_prenota' => $name]);
    }
    $prices = post('creaprezzi.php');
    foreach (['Flexible', 'Room only', 'Saver', 'Corporate'] as $index => $name) {
        $rate = ['tipotariffa' => 'tariffa' . ($index + 1)];
        $prices->submit('cambia_nome_tariffa', $rate + ['nometariffa' => $name]);
        $prices->submit('modificacaparra', $rate + ['caparra_percent' => one([30, 20, 50])]);
    }
    // The last two rates follow the first two, at a discount.
    foreach ([3 => -10, 4 => -15] as $rate => $percent) {
        $prices->submit('importa_tariffa', [
            'tipo_importa' => 'sempre', 'importa_percent' => $percent, 'parte_prezzo' => 2,
            'tariffa_a' => "tariffa$rate", 'tariffa_da' => 'tariffa' . ($rate - 2),
        ]);
    }
    for ($from = 1; $from < 365; $from = $to) {
        $to = min(365, $from + mt_rand(5, 24));
        setPrice(1, $from, $to);
        setPrice(2, $from, $to);
    }
    foreach (EXTRAS as $name => [$price, $kind, $unit]) {
        $step = $prices->submit('inseriscicosti', ['nomecostoagg' => $name, 'tipo_ca' => $kind]);
        while ($step->form('avanti')) {
            $step = $step->submit('avanti', ['valore_f_ca' => $price, 'moltiplica_ca' => $unit]);
        }
    }
    foreach (column('select idappartamenti from appartamenti order by 1') as $room) {
        if ($room % 100 < 8) {
            post('modifica_app.php', ['idappartamenti' => $room])->submit('modificaappartamento', [
                'n_app_vicini0' => ($room % 100 > 1 ? ($room - 1) . ',' : '') . ($room + 1),
            ])->submit('modificaappartamento');
        }
    }
}

// The fields that name a person. Those of a further guest have a suffix.
function person(string $surname, string $suffix = ''): array
{
    $fields = [
        'cognome' => $surname, 'nome' => one(FIRST_NAMES), 'sesso' => one(['f', 'm']),
        'nazionalita' => one(NATIONS), 'nazionenascita' => maybe(40, one(NATIONS)),
        'giornonascita' => mt_rand(10, 28), 'mesenascita' => '0' . mt_rand(1, 9),
        'annonascita' => mt_rand(1945, 2005),
    ];
    return array_combine(array_map(fn ($name) => $name . $suffix, array_keys($fields)), $fields);
}

function book(int $today): void
{
    $first = min(350, $today + one([1, 3, 6, 10, 18, 30, 45]));
    $known = rows('select idclienti, cognome, nome from clienti where email <> \'\' order by 1');
    $regular = $known ? maybe(30, one($known)) : null;
    $client = $regular ?? person(one(STEMS) . one(ENDINGS));
    $stay = [
        'cognome' => $client['cognome'], 'nome' => $client['nome'],
        'inizioperiodo1' => day($first), 'fineperiodo1' => day($first + one([2, 1, 3, 4, 7, 5, 10])),
        'nometipotariffa1' => 'tariffa' . one([1, 2, 3, 4]), 'origine_prenota1' => one(ORIGINS),
        'cat0_numpers1' => one([2, 1, 2, 3]), 'cat1_numpers1' => maybe(30, one([1, 2])),
        'sconto1' => maybe(25, 5 * mt_rand(1, 6)), 'conferma_prenota1' => maybe(50, 'SI'),
        'commissioni1' => maybe(20, mt_rand(8, 30)), 'num_app_richiesti1' => maybe(7, 2) ?? 1,
        'prenota_vicine' => maybe(70, 'SI'),
    ];
    foreach (range(1, count(EXTRAS)) as $extra) {
        $stay["costoagg{$extra}_1"] = maybe(intdiv(65, $extra), 'SI');
    }
    $page = post('prenota.php')->submit('nuovaprenotazione', $stay);
    if (!$page->form('annulla')) {
        return; // no room is free
    }
    if ($regular) {
        $use = ['idclienti' => "Use client $regular[idclienti] for the reservation"];
        $page->submit('idclienti', $use);
        return;
    }
    if (!$page->form('inserire_dati_cliente')) {
        $page = $page->submit('datiprenota'); // a namesake of another client
    }
    $page->submit('inserire_dati_cliente', $client + [
        'email' => "$client[nome].$client[cognome]" . mt_rand(1, 99) . '@example.com',
        'telefono' => maybe(70, '555' . mt_rand(1000000, 9999999)), 'nazione' => one(NATIONS),
        'cliente_ospite' => maybe(92, 'SI'),
    ]);
}

function reservation(int $id): Page
{
    return post('modifica_prenota.php', ['id_prenota' => $id]);
}

// The application may refuse a change, as when no room is free for it.
function change(int $id, array $typed): void
{
    $page = reservation($id)->submit('modificaprenotazione', $typed);
    if ($page->form('id_transazione')) {
        $page->submit('id_transazione', ["metodo_pagamento$id" => one(METHODS)]);
    }
}

function pay(int $id, string $way, ?int $amount = null): void
{
    change($id, [
        'modo_aggiorna_pagato' => $way, 'n_pagato' => $amount,
        'valuta_aggiorna_pagato' => $amount ? maybe(50, one(array_keys(CURRENCIES))) : null,
    ]);
}

function amend(array $stay, int $user): void
{
    [$id, $first, $last] = [$stay['idprenota'], $stay['iddatainizio'], $stay['iddatafine']];
    $extras = column('select idcostiprenota from costiprenota' . YEAR . " where idprenota = $id");
    sort($extras);
    $shift = mt_rand(1, 6);
    change($id, match (mt_rand(1, 9)) {
        1 => ['n_fineperiodo' => day(max($first, $last + one([1, -1, 2])) + 1)],
        2 => ['n_inizioperiodo' => day($first + $shift), 'n_fineperiodo' => day($last + 1 + $shift)],
        3 => ['n_cat0_numpers' => mt_rand(1, 3)],
        4 => ['n_nometipotariffa' => 'tariffa' . mt_rand(1, 4)],
        5 => ['n_sconto' => 5 * mt_rand(1, 8), 'n_commento' => 'Goodwill'],
        6 => ['costoagg' . mt_rand(1, count(EXTRAS)) => 'SI'],
        7 => $extras ? ['costoaggiuntivo' . one($extras) => null] : ['costoagg1' => 'SI'],
        8 => ['n_appartamento' => 100 * mt_rand(1, 3) + mt_rand(1, 8)],
        9 => ['id_nuovo_utente_inserimento' => $user],
    });
}

function cancel(int $id): void
{
    reservation($id)->submit('cancella')->submit('cancella', [
        'cancella_pagato' => maybe(40, 'SI'), 'cancella_permanentemente' => maybe(12, 1),
    ]);
}

function registerGuests(array $stay): void
{
    $id = $stay['idprenota'];
    $page = post('modifica_ospiti.php', ['id_prenota' => $id]);
    $surname = column("select cognome from clienti where idclienti = $stay[idclienti]")[0];
    $guests = [];
    foreach ($page->values('//input[starts-with(@name, "cognome")]/@name') as $field) {
        if (maybe(70)) {
            $guests += person(maybe(70, $surname) ?? one(STEMS) . one(ENDINGS), substr($field, 7));
        }
    }
    $page->submit('modifica', $guests);
}

function keepCash(): void
{
    post('costi.php')->submit('inserisci_spesa', [
        'nome_costo' => one(['Laundry', 'Groceries', 'Repairs', 'Flowers', 'Stationery']),
        'val_costo' => mt_rand(500, 18000) / 100, 'id_cassa' => one([1, 2, 3]),
        'metodo_pagamento' => one(METHODS), 'valuta' => maybe(15, one(array_keys(CURRENCIES))),
    ]);
}

function stays(string $condition): array
{
    return rows('select * from prenota' . YEAR . " where $condition order by idprenota");
}

function work(int $today): void
{
    $user = one([...array_keys(STAFF), 1]);
    signIn($user);
    foreach (stays("checkin is not null and checkout is null and iddatafine < $today") as $stay) {
        if (maybe(85)) {
            pay($stay['idprenota'], 'tutto');
        }
        reservation($stay['idprenota'])->submit('ins_checkout');
    }
    foreach (stays("iddatainizio = $today") as $stay) {
        if ($stay['num_persone'] > 1 && maybe(70)) {
            registerGuests($stay);
        }
        reservation($stay['idprenota'])->submit('ins_checkin');
    }
    foreach (stays("iddatainizio > $today") as $stay) {
        if (maybe(5)) {
            amend($stay, $user);
        } elseif (!$stay['pagato'] && maybe(5)) {
            pay($stay['idprenota'], 'caparra');
        } elseif ($stay['tariffa_tot'] - $stay['pagato'] > 150 && maybe(4)) {
            pay($stay['idprenota'], 'aggiungi', 10 * mt_rand(2, 12));
        } elseif (mt_rand(1, 35) == 1) {
            cancel($stay['idprenota']);
        }
    }
    for ($bookings = mt_rand(0, 4); $bookings; $bookings--) {
        book($today);
    }
    if (maybe(40)) {
        keepCash();
    }
    if ($today % 10 == 0) {
        signIn(1);
        $from = $today + mt_rand(5, 40);
        setPrice(mt_rand(1, 2), $from, $from + mt_rand(2, 9));
    }
    if ($today % 30 == 0) {
        $extra = one(rows('select * from ntariffe' . YEAR . ' where valore_ca > 0 order by 1'));
        post('modifica_costi.php', ['idntariffe' => $extra['idntariffe']])
            ->submit('modifica_costo', ['valore_f_ca' => $extra['valore_ca'] + 1.5]);
    }
}

mt_srand(17);
$home = getcwd() . '/' . uniqid('data-');
mkdir($home, 0700);
[$site, $session] = [serve($home), ''];
$now = strtotime(day(2) . ' 08:00 UTC');
install();
hireStaff();
setUp();
foreach (range(10, 150) as $today) {
    $now = strtotime(day($today) . ' 08:00 UTC') + mt_rand(0, 30000);
    work($today);
}
