# Two weeks of monitoring by the Icinga 2 daemon, on loopback, driven through its REST API.
# The checker is not loaded and the commands do nothing, so no monitored address is ever contacted.
# The choices are seeded. The daemon works in several threads, and reads a running clock that this
# script moves on, so row ids, generated names, times and reminders differ a little in each run.
use strict;
use feature 'signatures';
use DBI;
use File::Path 'make_path';
use File::Temp 'tempdir';
use IO::Socket::INET;
use IO::Socket::SSL;
use JSON::PP;
use MIME::Base64 'encode_base64';
use POSIX qw(_exit WNOHANG);
use Time::HiRes 'sleep';

srand 47;
sub between ($low, $high) { $low + int rand $high - $low + 1 }
sub chance  ($share)      { rand() < $share }
sub any     (@items)      { $items[ rand @items ] }
sub pick    (@items)      { $items[ @items * rand()**2 ] }    # the first are the most popular
sub flag    ($share)      { chance($share) ? JSON::PP::true : JSON::PP::false }
sub some    ($share, @items) { grep { chance $share } @items }

my ($root, $home) = ($ENV{UNPACKED}, tempdir('icinga-XXXX', TMPDIR => 1, CLEANUP => 1));
my $json = JSON::PP->new->canonical->allow_nonref;
my $now  = 1709510400;

sub write_file ($path, @text) {
    open my $file, '>', $path or die "$path: $!";
    print $file @text;
    close $file or die "$path: $!";
}

sub set_clock ($time) {
    $now = $time;
    write_file "$home/clock.new", sprintf '%+d', $now - time;
    rename "$home/clock.new", "$home/clock";
}

# After the schema is made, this connection only reads.
my $db = DBI->connect('dbi:Pg:', '', '', { RaiseError => 1, PrintWarn => 0 });
$db->do(do { local (@ARGV, $/) = "$root/usr/share/icinga2-ido-pgsql/schema/pgsql.sql"; <> });
$db->do('set default_transaction_read_only = on');

# The configuration.

my @sites   = qw(north south east west harbour airport);
my @teams   = qw(operations network storage databases web helpdesk security);
my @users   = map {"user$_"} 1 .. 48;
my @periods = qw(always extended office nights);
my %checks  = (
    web      => [qw(http certificate php-pool)],
    app      => [qw(http heap queue)],
    db       => [qw(postgres replication backup)],
    mail     => [qw(smtp imap queue)],
    files    => [qw(raid backup)],
    terminal => [qw(sessions)],
    router   => [qw(uplink temperature)],
);
my @common   = qw(load disk memory);
my @roles    = qw(web app db files mail terminal);
my @services = do { my %seen; grep { !$seen{$_}++ } @common, map { @{ $checks{$_} } } sort keys %checks };
my @handlers = qw(restart-unit clean-spool open-ticket);
my @states   = qw(Warning Critical Unknown Down);
my @types    = qw(Recovery Acknowledgement Custom FlappingStart FlappingEnd DowntimeStart DowntimeEnd
    DowntimeRemoved);

# A setting's value is written as JSON, unless it is a reference to a piece of Icinga's language.
sub block ($head, $rule, %settings) {
    my @lines = map {
        my $value = $settings{$_};
        "$_ = " . (ref $value eq 'SCALAR' ? $$value : $json->encode($value));
    } sort keys %settings;
    join "\n", "$head {", $rule, @lines, "}\n";
}
sub object ($kind, $name, %settings) { block qq{object $kind "$name"}, '', %settings }

sub monitoring () {
    (
        check_interval          => pick(300, 60, 120, 600, 900, 1800, 90),
        retry_interval          => pick(60, 30, 120, 15),
        max_check_attempts      => pick(3, 2, 4, 1, 5),
        enable_active_checks    => flag(0.8),
        enable_notifications    => flag(0.92),
        enable_event_handler    => flag(0.85),
        enable_flapping         => flag(0.7),
        enable_perfdata         => flag(0.8),
        flapping_threshold_low  => pick(25, 20, 15),
        flapping_threshold_high => pick(30, 35, 40),
        chance(0.6) ? (check_period  => pick @periods)  : (),
        chance(0.3) ? (event_command => pick @handlers) : (),
    );
}

sub period ($name, $hours, @days) {
    object TimePeriod => $name, display_name => ucfirst $name, map { ("ranges.$_" => $hours) } @days;
}

sub notification ($kind, $name, $rule) {
    block qq{apply Notification "$name" to $kind}, "assign where $rule",
        command     => pick(qw(mail sms chat)),
        interval    => pick(0, 43200, 86400, 21600),
        types       => [ 'Problem', some 0.6, @types ],
        users       => [ any @users ],
        user_groups => [ some 0.16, @teams ];
}

my $probe = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 1) or die $!;
my $port  = $probe->sockport;
close $probe;

my @weekdays = qw(monday tuesday wednesday thursday friday);
my @config   = (
    qq{const NodeName = "master"\n},
    object(IcingaApplication     => 'app'),
    object(NotificationComponent => 'notification'),
    object(ApiListener           => 'api',    bind_host => '127.0.0.1',      bind_port => "$port"),
    object(ApiUser               => 'filler', password => $ENV{PGPASSWORD}, permissions => ['*']),
    object(
        IdoPgsqlConnection => 'ido',
        enable_ha          => JSON::PP::false,
        map { $_ => $ENV{"PG\U$_"} } qw(host port user password database)),
    object(Endpoint => 'master'),
    object(Zone     => 'master',    endpoints => ['master']),
    object(Zone     => 'templates', global    => JSON::PP::true),
    period(always   => '00:00-24:00',             @weekdays, qw(saturday sunday)),
    period(extended => '06:00-22:00',             @weekdays, 'saturday'),
    period(office   => '08:00-12:00,13:00-17:30', @weekdays),
    period(nights   => '00:00-06:00,22:00-24:00', @weekdays, qw(saturday sunday)),
);

# An endpoint without an address is never dialled.
sub zone ($name, $parent) {
    object(Endpoint => "$name-node", log_duration => 0),
        object(Zone => $name, endpoints => ["$name-node"], parent => $parent);
}
push @config, zone $_, 'master' for @sites;
push @config, zone "agent$_", pick @sites for 1 .. 30;

for (
    [ CheckCommand => check => 'hostalive', 'icmp', 'snmp-alive', @services ],
    [ NotificationCommand => notify => qw(mail sms chat) ],
    [ EventCommand => handle => @handlers ],
) {
    my ($kind, $verb, @names) = @$_;
    push @config, object $kind, $_, command => ["/opt/monitoring/${verb}_$_"], execute => \'{{ }}'
        for @names;
}
push @config, object UserGroup    => $_, display_name => ucfirst for @teams;
push @config, object HostGroup    => $_, display_name => ucfirst for @sites, sort keys %checks;
push @config, object ServiceGroup => $_, display_name => ucfirst for qw(system customer-facing);

for my $user (@users) {
    push @config, object User => $user,
        display_name         => ucfirst $user,
        email                => "$user\@example.com",
        groups               => [ pick @teams ],
        enable_notifications => flag(0.85),
        states               => [ 'OK', 'Up', some 0.8, @states ],
        types                => [ 'Problem', some 0.55, @types ],
        chance(0.6) ? (period => pick @periods) : (),
        chance(0.4) ? (pager  => '555-01' . between(10, 99)) : (),
        chance(0.75) ? ('vars.address1' => "$user\@chat.example.com") : ();
}

sub services_of ($role) { $role eq 'router' ? () : @common, @{ $checks{$role} } }

for my $role (sort keys %checks) {
    my $rule = qq{host.vars.role == "$role"};
    for my $name (services_of $role) {
        my $outward = $name =~ /http|certificate|smtp|imap|uplink/;
        push @config, block qq{apply Service "$name"}, "assign where $rule", monitoring,
            check_command   => $name,
            groups          => [ $outward ? 'customer-facing' : 'system' ],
            'vars.warning'  => pick(80, 70, 85),
            'vars.critical' => pick(95, 90),
            chance(0.4) ? (display_name => ucfirst "$name of $role") : (),
            chance(0.3) ? (notes_url    => "https://wiki.example.com/$name") : ();
    }
    push @config, notification Host => "$role-owners", $rule;
    push @config, notification Service => "$role-owners", qq{$rule && service.name != "memory"};
}
push @config,
    notification(Service => 'on-call', '"customer-facing" in service.groups && host.vars.tier == 1'),
    block('apply Dependency "uplink" to Host', 'assign where host.vars.router',
        parent_host_name => \'host.vars.router'),
    block('apply Dependency "primary" to Service', 'assign where service.name == "replication"',
        parent_service_name => 'postgres', period => 'always'),
    block('apply Dependency "site" to Service', 'assign where service.name == "certificate"',
        parent_service_name => 'http');
write_file "$home/icinga2.conf", @config;

# The daemon and its API.

my ($native) = glob "$root/usr/lib/*-linux-gnu/icinga2";
$ENV{LD_LIBRARY_PATH} .= ":$native";
@ENV{qw(ICINGA2_USER ICINGA2_GROUP)} = (scalar getpwuid $>, scalar getgrgid $) + 0);
$ENV{"ICINGA2_RLIMIT_$_"} = 0 for qw(FILES PROCESSES STACK);
my @folders = qw(Cache Config Data InitRun Log Spool Zones);
make_path "$home/Data/certs", map {"$home/$_"} @folders;
set_clock $now;

sub icinga (@arguments) {
    my $pid = fork // die $!;
    return $pid if $pid;
    ($ENV{LD_PRELOAD}) = glob "$root/usr/lib/*/faketime/libfaketimeMT.so.1";
    $ENV{FAKETIME_TIMESTAMP_FILE} = "$home/clock";
    $ENV{$_} = 1 for qw(FAKETIME_NO_CACHE DONT_FAKE_MONOTONIC NO_FAKE_STAT);
    setpgrp;
    exec "$native/sbin/icinga2", @arguments, '-x', 'warning', map {"-D${_}Dir=$home/$_"} @folders
        or _exit 1;
}

my $certificate = "$home/Data/certs/master.crt";
waitpid icinga(qw(pki new-cert --cn master --key), "$home/Data/certs/master.key", '--cert', $certificate), 0;
link $certificate, "$home/Data/certs/ca.crt" or die "no certificate was made: $!";

my $daemon = icinga 'daemon', '-c', "$home/icinga2.conf";
END { local $?; kill KILL => -$daemon and waitpid $daemon, 0 if $daemon }
$SIG{$_} = sub { die "stopped by SIG$_[0]" } for qw(ALRM INT TERM);
$SIG{PIPE} = 'IGNORE';
alarm 900;

my $socket;

# The daemon reads the clock several times for one event, and the readings should fall in one second.
sub start_before ($fraction) {
    my $elapsed = (Time::HiRes::gettimeofday())[1] / 1e6;
    sleep 1.01 - $elapsed if $elapsed > $fraction;
}

# The first result of a request. A conflict, such as a second acknowledgement, is no failure.
sub request ($method, $path, %body) {
    $socket //= IO::Socket::SSL->new(PeerAddr => "127.0.0.1:$port", SSL_verify_mode => SSL_VERIFY_NONE)
        // die "the API does not answer: $SSL_ERROR";
    start_before 0.9;
    my $text = $json->encode(\%body);
    print $socket join "\r\n", "$method /v1/$path HTTP/1.1", 'Host: master', 'Accept: application/json',
        'Authorization: Basic ' . encode_base64("filler:$ENV{PGPASSWORD}", ''),
        'Content-Length: ' . length $text, '', $text;
    my $head = do { local $/ = "\r\n\r\n"; <$socket> };
    my ($length) = $head =~ /^Content-Length: (\d+)/mi or die "$path: $head";
    my $answer = '';
    read $socket, $answer, $length - length $answer, length $answer or die $! while length $answer < $length;
    my $result = $json->decode($answer)->{results}[0];
    die "$path $text: $answer" unless $result and $result->{code} =~ /^(200|409)$/;
    $result;
}

sub kind_of ($name) { $name =~ /!/ ? 'service' : 'host' }

sub act ($action, $name, %body) {
    request POST => "actions/$action", type => ucfirst kind_of($name), kind_of($name) => $name, %body;
}

sub move_on ($seconds) {
    undef $socket;    # it would be closed as idle
    start_before 0.6;
    set_clock $now + $seconds;
}

# Waits until the daemon's timers have run at the present time, and it has written what was queued.
# The daemon puts its timers off when it notices a leap, so the clock may need a further push.
sub settle () {
    my $query = 'select extract(epoch from status_update_time) from icinga_programstatus';
    for (my $tries = 1; ($db->selectrow_array($query))[0] < $now; $tries++) {
        die 'the daemon has stopped' if waitpid $daemon, WNOHANG;
        sleep 0.03;
        move_on 70 unless $tries % 100;
    }
    sleep 0.1;
}

# What happens to the machines, and what their operators do.

my (@watched, @hosts, %site, %state, %fragility, %muted);
my $made = 0;

sub add_host ($role, $site) {
    my $name = $role eq 'router' ? "router.$site" : sprintf '%s%03d.%s', $role, ++$made, $site;
    request PUT => "objects/hosts/$name", attrs => {
        monitoring,
        check_command => pick(qw(hostalive icmp snmp-alive)),
        address       => '192.0.2.' . between(1, 254),
        groups        => [ $role, $site ],
        vars          => {
            role => $role,
            tier => pick(3, 2, 1),
            os   => pick(qw(Debian Ubuntu Windows FreeBSD)),
            $role eq 'router' ? () : (router => "router.$site"),
            chance(0.3) ? (mounts => [ '/', some 0.5, qw(/srv /var /home) ]) : (),
        },
        chance(0.5) ? (display_name => ucfirst "$role $made at $site") : (),
        chance(0.3) ? (notes        => 'Rack ' . between(1, 20))       : (),
    };
    push @hosts, $name unless $role eq 'router';
    for my $each ($name, map {"$name!$_"} services_of $role) {
        push @watched, $each;
        ($site{$each}, $fragility{$each}) = ($site, chance(0.03) ? 0.3 : 0.04 * rand()**3);
    }
}

sub remove_host () {
    my ($name) = splice @hosts, rand @hosts, 1;
    request DELETE => "objects/hosts/$name", cascade => 1;
    @watched = grep { !/^\Q$name\E(!|$)/ } @watched;
}

sub report ($name, $state, $time) {
    my $value = ((between(2, 69), between(80, 89), between(95, 100), 0)[$state]);
    my $word  = kind_of($name) eq 'host' ? (qw(UP DOWN))[$state] : (qw(OK WARNING CRITICAL UNKNOWN))[$state];
    my $what  = $name =~ /!(.*)/ ? $1 : 'packet-loss';
    act 'process-check-result', $name,
        exit_status      => $state,
        plugin_output    => "$word: $what is at $value%" . (chance(0.2) ? "\nSampled " . between(2, 9) . ' times' : ''),
        performance_data => ["$what=$value%;80;95"],
        check_source     => "$site{$name}-node",
        execution_start  => $time - rand()**3 * 8,
        execution_end    => $time;
    $state{$name} = $state;
}

sub observe ($span) {
    my @results;
    for my $name (grep { !$muted{$_} } @watched) {
        my $fault = kind_of($name) eq 'host' ? 1 : pick 1, 2, 2, 3;
        my $state = $state{$name};
        if    (!defined $state)          { next if chance 0.6; $state = 0 }
        elsif ($state)                   { $state = chance(0.22) ? 0 : chance(0.12) ? $fault : $state }
        elsif (chance $fragility{$name}) { $state = $fault }
        else                             { next unless chance($fragility{$name} > 0.1 ? 1 : 0.01) }
        push @results, [ $name, $state, $now - 10 - rand($span - 100) ];
    }
    report @$_ for sort { $a->[2] <=> $b->[2] } @results;
}

my @reasons = (
    'Kernel update', 'Vendor is looking into it', 'Disk replacement', 'Known since the last release',
    'Moving to another rack', 'Waiting for a spare part', 'Threshold needs tuning', 'Power work',
);
sub remark () { author => pick(@users), comment => pick(@reasons) . ', ticket ' . between(1000, 9999) }

sub comment () {
    act 'add-comment', pick(@watched), remark, chance(0.4) ? (expiry => $now + 3600 * between 4, 240) : ();
}

sub acknowledge ($name) {
    act 'acknowledge-problem', $name, remark, sticky => flag(0.4), notify => flag(0.6);
}

sub plan_downtime ($name) {
    my $start = $now + (chance(0.5) ? 0 : 1800 * between 1, 150);
    my $hours = pick 4, 2, 8, 24, 72, 168, 336;
    act 'schedule-downtime', $name, remark,
        start_time => $start,
        end_time   => $start + 3600 * $hours,
        chance(0.25) ? (fixed => JSON::PP::false, duration => 1800 * $hours) : (),
        kind_of($name) eq 'host' ? (all_services => flag(0.4)) : ();
}

sub edit ($name) {
    my %settings = (monitoring, 'vars.owner' => pick(@teams), display_name => ucfirst $name =~ tr/.!/  /r);
    my %changes  = map { $_ => $settings{$_} } any(sort keys %settings), 'vars.owner';
    if ($muted{$name} or chance 0.1) {
        $changes{enable_passive_checks} = flag($muted{$name});
        $muted{$name} = !$muted{$name};
    }
    request POST => 'objects/' . kind_of($name) . "s/$name", attrs => \%changes;
}

sub operate () {
    my @broken = grep { $state{$_} } @watched;
    acknowledge $_ for some 0.1, @broken;
    act 'remove-acknowledgement',   $_ for some 0.015, @broken;
    act 'send-custom-notification', $_, remark for some 0.01, @broken;
    plan_downtime(chance(0.4) ? pick @hosts : any @watched) for 1 .. between 0, 4;
    act 'remove-downtime', pick(@watched) for 1 .. 3;
    act 'remove-comment',  pick(@watched) for 1 .. 2;
    comment for 1 .. between 0, 2;
    edit(chance(0.3) ? any @hosts : any @watched) for 1 .. between 0, 4;
    add_host pick(@roles), pick(@sites) if chance 0.35;
    remove_host if chance 0.08;
    request POST => 'objects/users/' . any(@users), attrs => { enable_notifications => flag(0.7) }
        if chance 0.15;
}

until (IO::Socket::INET->new("127.0.0.1:$port")) {
    die 'the daemon did not start' if waitpid $daemon, WNOHANG;
    sleep 0.1;
}
sleep 1;
move_on 60;
settle;
add_host router => $_ for @sites;
add_host pick(@roles), pick(@sites) for 1 .. 130;

for (1 .. 100) {
    my $span = between 3600, 20_000;
    move_on $span;
    comment;    # making an object also wakes the daemon's timers
    settle;
    observe $span;
    operate;
}
add_host pick(@roles), pick(@sites) for 1 .. 3;
move_on 70;
settle;
sleep 1;

undef $socket;
kill TERM => $daemon;
waitpid $daemon, 0;
