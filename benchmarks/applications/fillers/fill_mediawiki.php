<?php
// Fills MediaWiki, mostly through its action API: pages, files, categories and their moderation.

use MediaWiki\MediaWikiServices;

$home = getenv('UNPACKED') . '/usr/share/mediawiki';
$site = getcwd() . '/site';
exec('rm -rf ' . escapeshellarg($site));
mkdir($site);

$install = [PHP_BINARY, "$home/maintenance/install.php", '--dbtype=postgres', '--dbschema=public'];
foreach ([
    'dbserver' => getenv('PGHOST'), 'dbport' => getenv('PGPORT'), 'dbname' => getenv('PGDATABASE'),
    'dbuser' => getenv('PGUSER'), 'dbpass' => getenv('PGPASSWORD'), 'confpath' => $site,
    'pass' => 'only-for-a-benchmark', 'server' => 'http://wiki.invalid', 'skins' => 'Vector',
] as $name => $value) {
    $install[] = "--$name=$value";
}
if (proc_close(proc_open([...$install, 'Wiki', 'Admin'], [], $pipes))) {
    exit(1);
}
file_put_contents("$site/LocalSettings.php", <<<'SETTINGS'

    $wgPingback = $wgUseInstantCommons = $wgEnableEmail = false;
    $wgUseImageResize = $wgGenerateThumbnailOnParse = $wgDBerrorLog = false;
    $wgEnableUploads = $wgWatchlistExpiry = $wgShowExceptionDetails = true;
    $wgDebugLogGroups = $wgRateLimits = [];
    $wgCacheDirectory = $wgTmpDirectory = __DIR__;
    $wgUploadDirectory = __DIR__ . '/images';
    $wgRCMaxAge = 100 * 365 * 86400;
    $wgGroupPermissions['sysop']['deleterevision'] = true;
    SETTINGS, FILE_APPEND);
define('MW_CONFIG_FILE', "$site/LocalSettings.php");
require "$home/maintenance/Maintenance.php";

class Fill extends Maintenance
{
    // What the wiki rightly turns down when actions are drawn at random.
    private const REFUSALS = [
        'articleexists', 'redirectexists', 'protectedpage', 'onlyauthor', 'alreadyrolled',
        'missingtitle', 'selfmove', 'notvisiblerev', 'cantundelete',
    ];

    // Its own generator, since the application draws from the global one.
    private Random\Randomizer $random;
    private array $users = [], $admins = [], $titles = [], $files = [];
    private int $now;

    private function between(int $low, int $high): int
    {
        return $this->random->getInt($low, $high);
    }

    private function chance(float $share): bool
    {
        return $this->between(0, 999) < 1000 * $share;
    }

    private function skewed(array $items)
    {
        return $items[(int) (count($items) * ($this->between(0, 9999) / 10000) ** 2.2)];
    }

    private function category(): string
    {
        return 'Category:Topic ' . $this->skewed(range(1, 45));
    }

    private function words(int $most): string
    {
        $words = explode(' ', 'river stone bridge market winter garden harbour valley mill road');
        $draw = fn () => $this->skewed($words);
        return implode(' ', array_map($draw, range(1, $this->between(1, $most))));
    }

    private function text(string $title): string
    {
        $parts = [$this->words(60)];
        if (str_starts_with($title, 'Template:')) {
            return "$parts[0] [[{$this->skewed($this->titles)}]]";
        }
        while ($this->chance(0.6)) {
            $parts[] = "[[:{$this->skewed($this->titles)}]] {$this->words(8)}";
        }
        while ($this->chance(0.55)) {
            $parts[] = "[[{$this->category()}" . ($this->chance(0.2) ? "|{$this->words(1)}]]" : ']]');
        }
        $number = $this->between(1, 30);
        foreach ([
            ['{{Box ' . $this->skewed(range(1, 12)) . '}}', 0.35],
            ["[[{$this->skewed($this->files)}]]", 0.25],
            ["[https://site$number.example.org/" . strtr($this->words(9), ' ', '/') . ' source]', 0.25],
            ["[[wikipedia:Subject $number]]", 0.1],
            ["{{DEFAULTSORT:{$this->words(2)}}}", 0.1],
            ['__NOTOC__', 0.1],
        ] as [$part, $share]) {
            if ($this->chance($share)) {
                $parts[] = $part;
            }
        }
        return implode("\n\n", $parts);
    }

    /** Starts a request of this user, or of a visitor at this address, a little later. */
    private function begin(string $name, array $parameters = []): RequestContext
    {
        MWTimestamp::setFakeTime($this->now += $this->between(30, 20000));
        MediaWikiServices::getInstance()->getLinkCache()->clear();
        MediaWikiServices::getInstance()->getMainWANObjectCache()->clearProcessCache();
        Title::clearCaches();
        $visitor = Wikimedia\IPUtils::isValid($name);
        $request = new FauxRequest($parameters, true);
        $request->setIP($visitor ? $name : '198.51.100.' . crc32($name) % 250);
        $context = RequestContext::getMain();
        $context->setRequest($request);
        $context->setUser(User::newFromName($name, false));
        $request->setVal('token', $context->getUser()->getEditToken(
            ['rollback' => 'rollback', 'watch' => 'watch', 'userrights' => 'userrights']
                [$parameters['action'] ?? ''] ?? '',
            $request
        ));
        return $context;
    }

    private function finish(): void
    {
        DeferredUpdates::doUpdates();
        MediaWikiServices::getInstance()->getJobRunner()->run([]);
    }

    private function api(string $name, string $action, array $parameters): void
    {
        $context = $this->begin($name, ['action' => $action] + $parameters);
        try {
            (new ApiMain($context, true))->execute();
        } catch (ApiUsageException $error) {
            $code = ApiMessage::create($error->getStatusValue()->getErrors()[0])->getApiCode();
            if (!in_array($code, self::REFUSALS)) {
                throw $error;
            }
        }
        $this->finish();
    }

    private function edit(string $title, ?string $text = null, ?string $name = null): void
    {
        $name ??= $this->chance(0.12) ? '192.0.2.' . $this->between(1, 30) : $this->skewed($this->users);
        $tagged = $this->chance(0.3) && in_array($name, $this->users);
        $this->api($name, 'edit', array_filter([
            'title' => $title,
            'text' => $text ?? $this->text($title),
            'summary' => $this->chance(0.7) ? $this->words(4) : '',
            'minor' => $this->chance(0.25),
            'tags' => $tagged ? 'campaign-' . $this->skewed(range(1, 30)) : '',
            'watchlist' => $this->chance(0.2) ? 'watch' : 'nochange',
        ]));
    }

    private function upload(string $title): void
    {
        [$width, $height] = [$this->between(2, 60), $this->between(2, 60)];
        $chunk = fn ($data) => pack('N', strlen($data) - 4) . $data . pack('N', crc32($data));
        $rows = array_map(fn () => "\0" . $this->random->getBytes($width), range(1, $height));
        file_put_contents($path = wfTempDir() . '/upload.png', "\x89PNG\r\n\x1a\n"
            . $chunk('IHDR' . pack('NNC5', $width, $height, 8, 0, 0, 0, 0))
            . $chunk('IDAT' . gzcompress(implode($rows))) . $chunk('IEND'));
        $user = $this->begin($this->skewed($this->users))->getUser();
        $repository = MediaWikiServices::getInstance()->getRepoGroup()->getLocalRepo();
        $file = $repository->newFile(Title::newFromText($title));
        $text = "{$this->words(12)} [[{$this->category()}]]";
        $status = $file->upload($path, $this->words(4), $text, 0, false, false, $user);
        $status->isOK() || throw new RuntimeException("$status");
        $this->finish();
    }

    private function restore(string $admin, array $about): void
    {
        $this->api($admin, 'undelete', $about);
        $this->edit($about['title'], null, $admin); // until an edit, it is wrongly marked as new
    }

    private function moderate(): void
    {
        $admin = $this->skewed($this->admins);
        $title = $this->titles[$this->between(0, count($this->titles) - 1)];
        $about = ['title' => $title, 'reason' => $this->words(3)];
        $page = Title::newFromText($title);
        $draw = $this->between(1, 100);
        if (!$page->exists()) {
            $this->restore($admin, $about);
        } elseif ($draw <= 30) {
            $this->api($admin, 'delete', $about);
            $this->chance(0.25) && $this->restore($admin, $about);
        } elseif ($draw <= 60) {
            $to = ($page->inNamespace(NS_MAIN) && $this->chance(0.3) ? 'Project:' : '') . $title;
            $this->titles[] = $to .= " ({$this->words(1)})";
            $this->api($admin, 'move', array_filter([
                'from' => $title, 'to' => $to, 'movetalk' => true, 'noredirect' => $this->chance(0.2),
            ]));
        } elseif ($draw <= 75) {
            $this->api($admin, 'protect', $about + ['protections' => 'edit=autoconfirmed|move=sysop']);
        } else {
            $this->edit($title, $this->words(3), $vandal = '203.0.113.' . $this->between(1, 20));
            $revision = $page->getLatestRevID(Title::READ_LATEST);
            $this->api($admin, 'rollback', ['title' => $title, 'user' => $vandal]);
            if ($this->chance(0.5) && $revision != $page->getLatestRevID(Title::READ_LATEST)) {
                $hide = ['type' => 'revision', 'ids' => $revision, 'hide' => 'content|comment'];
                $this->api($admin, 'revisiondelete', $hide);
            }
        }
    }

    public function execute()
    {
        $this->random = new Random\Randomizer(new Random\Engine\Mt19937(1));
        $this->now = time(); // the installer has already written at the real time
        foreach ($this->random->shuffleArray(range(1, 70)) as $number) {
            $this->begin('Admin');
            $this->users[] = User::createNew("User $number")->getName();
            SiteStatsUpdate::factory(['users' => 1])->doUpdate();
        }
        foreach ([0, 3, 8, 20] as $rank) {
            $this->admins[] = $name = $this->users[$rank];
            $this->api('Admin', 'userrights', ['user' => $name, 'add' => 'sysop']);
        }
        foreach ([5, 12] as $rank) {
            $this->api('Admin', 'userrights', ['user' => $this->users[$rank], 'add' => 'bot']);
        }
        $this->api('Admin', 'userrights', ['user' => $this->users[12], 'remove' => 'bot']);
        foreach (range(1, 30) as $number) {
            $this->api('Admin', 'managetags', ['operation' => 'create', 'tag' => "campaign-$number"]);
        }

        $this->files = array_map(fn ($number) => "File:Picture $number.png", range(1, 80));
        array_map($this->upload(...), $this->files);
        $this->titles = ['Main Page'];
        foreach (range(1, 620) as $step) {
            $title = $this->skewed($this->titles);
            $draw = $this->between(1, 100);
            if ($draw <= 24) {
                $space = $this->skewed(['', '', '', 'Help:', 'Project:']);
                $this->titles[] = $title = $space . ucfirst($this->words(2)) . " $step";
                $this->edit($title);
            } elseif ($draw <= 54) {
                $this->edit($title);
            } elseif ($draw <= 59) {
                $this->edit(Title::newFromText($title)->getTalkPage()->getPrefixedText());
            } elseif ($draw <= 63) {
                $this->edit("User talk:{$this->skewed($this->users)}");
            } elseif ($draw <= 71) {
                $this->edit('Category:Topic ' . $this->between(1, 45));
            } elseif ($draw <= 73) {
                $this->edit('Template:Box ' . $this->between(1, 12));
            } elseif ($draw <= 76) {
                $this->edit("Shortcut $step", "#REDIRECT [[$title" . ($step % 3 ? ']]' : '#History]]'));
            } elseif ($draw <= 77) {
                $this->edit("User:{$this->users[0]}/Data $step.json", "[$step]", $this->users[0]);
            } elseif ($draw <= 80) {
                $this->upload($this->skewed($this->files));
            } elseif ($draw <= 83) {
                $expiry = $this->chance(0.5) ? '5 months' : 'infinite';
                $this->api($this->skewed($this->users), 'watch', ['titles' => $title, 'expiry' => $expiry]);
            } else {
                $this->moderate();
            }
        }

        foreach (range(1, 12) as $number) {
            $this->edit($title = "Template:Box $number", null, $admin = $this->skewed($this->admins));
            $this->api($admin, 'protect', ['title' => $title, 'protections' => 'edit=sysop']);
        }
        foreach (range(18, 80, 2) as $rank) {
            $this->api($this->skewed($this->admins), 'delete', ['title' => $this->files[$rank - 1]]);
            $this->chance(0.3) && $this->api($this->skewed($this->admins), 'protect', [
                'title' => "Advert $rank", 'protections' => 'create=sysop', 'reason' => $this->words(3),
            ]);
        }
        foreach (range(1, 32) as $number) {
            $address = $number % 5 ? "203.0.113.$number" : '203.0.113.' . 8 * $number . '/29';
            $partial = ['partial' => true, 'allowusertalk' => true, 'pagerestrictions' => 'Main Page'];
            $this->api($this->skewed($this->admins), 'block', [
                'user' => $number % 3 ? $address : $this->users[30 + $number],
                'reason' => $this->words(3),
            ] + ($this->chance(0.2) ? $partial : []));
            $this->api($this->skewed($this->users), 'options', ['change' => "rclimit=$number"]);
        }
    }
}

$maintClass = Fill::class;
require RUN_MAINTENANCE_IF_MAIN;
