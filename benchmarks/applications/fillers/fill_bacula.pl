# Five weeks of nightly backups by Bacula's three daemons, on loopback, driven from its console.
# The choices are seeded. The daemons read a clock that this script moves, so durations differ a
# little in each run.
use strict;
use feature 'signatures';
use DBI;
use File::Basename 'dirname';
use File::Path qw(make_path remove_tree);
use File::Temp 'tempdir';
use IO::Socket::INET;
use POSIX qw(_exit WNOHANG);
use Time::HiRes 'sleep';

srand 31;
sub between ($low, $high) { $low + int rand $high - $low + 1 }
sub chance  ($share)      { rand() < $share }
sub pick    (@items)      { $items[ @items * rand()**2 ] }    # the first are the most popular

my ($root, $home) = ($ENV{UNPACKED}, tempdir('bacula-XXXX', TMPDIR => 1, CLEANUP => 1));
my $first_day = 1704067200;
my $speed     = 30;    # it also shortens the daemons' pauses
my $shift     = $first_day - $^T;
sub now : prototype() { $^T + $speed * (time - $^T) + $shift }

sub write_file ($path, @text) {
    make_path dirname $path;
    open my $file, '>', $path or die "$path: $!";
    print $file @text;
    close $file or die "$path: $!";
}

sub set_clock ($time) {
    my $ahead = $time - now;
    $shift += $ahead if $ahead > 0;
    write_file "$home/clock.new", sprintf '%+d x%d', $shift, $speed;
    rename "$home/clock.new", "$home/clock";
}

# After the schema is made, this connection only reads.
my $db = DBI->connect('dbi:Pg:', '', '', { RaiseError => 1, PrintWarn => 0 });
my $schema = "$root/usr/share/dbconfig-common/data/bacula-director-pgsql/install/pgsql";
$db->do(do { local (@ARGV, $/) = $schema; <> });
$db->do('set default_transaction_read_only = on');
sub column ($query, @values) { @{ $db->selectcol_arrayref($query, undef, @values) } }

# The machines, and their files.

my @machines = qw(files mail web1 web2 db build wiki crm dns laptop1 laptop2 kiosk);
my @folders  = qw(etc etc/conf.d home/shared home/shared/drafts srv/data srv/data/old var/log opt);
my @stems    = qw(index report notes config invoice photo export budget minutes plan access readme);
my @endings  = qw(txt log conf csv pdf jpg html);
my @sites    = qw(north south east west);
my (%files, %size, %site);

sub save ($path) {
    my $bytes = int 40 * 2**rand 11.5;
    write_file $path, substr join(' ', map { int rand 1e6 } 1 .. 40) x (1 + $bytes / 80), 0, $bytes;
    utime now, now, $path, dirname $path;
}

sub add_file ($machine) {
    my $name = pick(@stems) . (chance(0.7) ? '-' . between(1, 30) : '') . '.' . pick(@endings);
    my $path = "$home/hosts/$machine/" . pick(@folders) . "/$name";
    push @{ $files{$machine} }, $path unless -e $path;
    save $path;
}

sub work_on ($machine) {
    my $own = $files{$machine};
    for (1 .. int rand()**2 * $size{$machine} / 3) {
        if    (chance 0.55) { save pick reverse @$own }
        elsif (chance 0.7 or @$own < 6) { add_file $machine }
        else {
            my ($path) = splice @$own, rand @$own, 1;
            my $moved = "$home/hosts/$machine/srv/data/old/" . between(100, 999) . '.bak';
            if (chance 0.6 or -e $moved) { unlink $path; next }
            make_path dirname $moved;
            rename $path, $moved;
            push @$own, $moved;
        }
    }
}

for my $rank (0 .. $#machines) {
    my $machine = $machines[$rank];
    ($size{$machine}, $site{$machine}) = (8 + int 130 / ($rank + 1), $sites[ $rank % @sites ]);
    add_file $machine for 1 .. $size{$machine};
}

# The configuration.

my @probes = map { IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 1) or die $! } 1 .. 3;
my %port;
@port{qw(dir sd fd)} = map { $_->sockport } @probes;
close $_ for @probes;

my $secret = qq{Password = "$ENV{PGPASSWORD}"};
my @places = (qq{WorkingDirectory = "$home"}, qq{PidDirectory = "$home"});
my @stores = (@sites, 'vault');
my %pools  = (
    'images'     => { store => 'north', days => 730,  jobs  => 1, keep => 1 },
    'offsite'    => { store => 'vault', days => 1095, jobs  => 3, keep => 1 },
    'legal-hold' => { store => 'vault', days => 3650, keep  => 1 },
);
for my $rank (0 .. $#sites) {
    my $site  = $sites[$rank];
    my @limit = $rank % 2 ? (hours => 20 + 10 * $rank) : (jobs => 3 + $rank);
    $pools{"$site-full"} =
        { store => $site, days => pick(180, 365), hours => 96, megabytes => 50 << $rank };
    $pools{"$site-diff"}  = { store => $site, days => pick(60, 90), jobs => between 2, 4 };
    $pools{"$site-incr"}  = { store => $site, days => between(20, 28), @limit, reuse => "$site-spare" };
    $pools{"$site-spare"} = { store => $site, days => 7 };
}
my %edition = map { $_ => 0 } @machines;

sub resource ($kind, @lines) { join "\n", "$kind {", @lines, "}\n" }

sub pool ($name) {
    my %pool = %{ $pools{$name} };
    resource 'Pool', "Name = $name", 'PoolType = Backup', "Storage = $pool{store}",
        qq{LabelFormat = "$name-"}, "VolumeRetention = $pool{days} days", 'AutoPrune = no',
        'Recycle = ' . ($pool{keep} ? 'no' : 'yes'),
        $pool{store} ne 'vault' ? 'NextPool = offsite'                    : (),
        $pool{megabytes}        ? "MaximumVolumeBytes = $pool{megabytes}m" : (),
        $pool{jobs}             ? "MaximumVolumeJobs = $pool{jobs}"       : (),
        $pool{hours}            ? "VolumeUseDuration = $pool{hours} hours" : (),
        $pool{reuse} ? map({"$_ = $pool{reuse}"} qw(RecyclePool ScratchPool)) : (),
        $pool{reuse} ? 'ActionOnPurge = Truncate' : ();
}

sub has_image ($machine) { $machine =~ /^(web|laptop)/ }

sub machine ($name) {
    my $site    = $site{$name};
    my @options = ('MtimeOnly = yes', 'Accurate = ms', 'BaseJob = ms');
    push @options, 'Signature = ' . ($size{$name} > 30 ? 'SHA1' : 'MD5');
    push @options, 'Compression = GZIP' if $site =~ /south|west/;
    my @shared = (
        'Type = Backup', "Client = $name", "FileSet = $name-files", 'Messages = catalog',
        qq{RunBeforeJob = "/usr/bin/test ! -e $home/offline"},
    );
    my @skipped = map {qq{File = "$home/hosts/$name/tmp$_"}} 0 .. $edition{$name};
    (
        resource(
            'Client', "Name = $name", 'Address = 127.0.0.1', "FDPort = $port{fd}", $secret,
            'Catalog = main', 'AutoPrune = no', 'FileRetention = 1 year',
            'JobRetention = ' . ($size{$name} > 30 ? 3 : 1) . ' years'),
        resource(
            'FileSet', "Name = $name-files",
            resource('Include', resource('Options', @options), qq{File = "$home/hosts/$name"}),
            resource('Exclude', @skipped)),
        resource(
            'Job', "Name = backup-$name", @shared, 'Accurate = yes', "Pool = $site-incr",
            "FullBackupPool = $site-full", "DifferentialBackupPool = $site-diff",
            has_image($name) ? "Base = image-$name" : ()),
        resource('Job', "Name = image-$name", @shared, 'Level = Base', 'Pool = images'),
    );
}

sub configure () {
    my @chores = ('Client = files', 'FileSet = files-files', 'Messages = catalog');
    write_file "$home/dir.conf",
        resource(
            'Director', 'Name = director', 'DirAddress = 127.0.0.1', "DirPort = $port{dir}",
            $secret, @places, qq{QueryFile = "$root/etc/bacula/scripts/query.sql"},
            'MaximumConcurrentJobs = 100', 'Messages = catalog'),
        resource(
            'Catalog', 'Name = main', qq{DbName = "$ENV{PGDATABASE}"}, "DbPort = $ENV{PGPORT}",
            "DbAddress = $ENV{PGHOST}", "User = $ENV{PGUSER}", $secret),
        resource('Messages', 'Name = catalog', 'Catalog = all, !skipped, !saved, !restored'),
        map({ resource 'Storage', "Name = $_", 'Address = 127.0.0.1', "SDPort = $port{sd}", $secret,
                "Device = $_", "MediaType = disk-$_", 'MaximumConcurrentJobs = 10' } @stores),
        map({ pool $_ } sort keys %pools), map({ machine $_ } @machines),
        resource(
            'Job', 'Name = copy-offsite', 'Type = Copy', @chores, 'Pool = north-full',
            'SelectionType = PoolUncopiedJobs'),
        resource('Job', 'Name = housekeeping', 'Type = Admin', @chores, 'Pool = north-full');
}

configure;
make_path map {"$home/volumes/$_"} @stores;
write_file "$home/sd.conf",
    resource('Storage', 'Name = storage', 'SDAddress = 127.0.0.1', "SDPort = $port{sd}", @places),
    resource('Director', 'Name = director', $secret),
    resource('Messages', 'Name = Standard', 'Director = director = all'),
    map { resource 'Device', "Name = $_", "MediaType = disk-$_", 'DeviceType = File',
            qq{ArchiveDevice = "$home/volumes/$_"}, 'LabelMedia = yes', 'RandomAccess = yes',
            'AutomaticMount = yes', 'RemovableMedia = no', 'AlwaysOpen = no',
            'MaximumFileSize = 200k' } @stores;
write_file "$home/fd.conf",
    resource('FileDaemon', 'Name = agent', 'FDAddress = 127.0.0.1', "FDPort = $port{fd}", @places),
    resource('Director', 'Name = director', $secret),
    resource('Messages', 'Name = Standard', 'Director = director = all, !skipped, !restored');
write_file "$home/console.conf",
    resource('Director', 'Name = director', 'Address = 127.0.0.1', "DirPort = $port{dir}", $secret);

# The daemons and the console.

my ($faketime) = glob "$root/usr/lib/*/faketime/libfaketimeMT.so.1";
$ENV{LD_LIBRARY_PATH} .= join ":", "", "$root/usr/lib/bacula", glob "$root/lib/*-linux-gnu";
set_clock now;

my @daemons;
END { local $?; kill KILL => @daemons; waitpid $_, 0 for @daemons }
$SIG{$_} = sub { die "stopped by SIG$_[0]" } for qw(ALRM INT TERM);
alarm 900;

for my $kind (qw(sd fd dir)) {
    my $pid = fork // die $!;
    unless ($pid) {
        @ENV{qw(LD_PRELOAD FAKETIME_TIMESTAMP_FILE)} = ($faketime, "$home/clock");
        $ENV{$_} = 1 for qw(FAKETIME_NO_CACHE DONT_FAKE_MONOTONIC NO_FAKE_STAT);
        exec "$root/usr/sbin/bacula-$kind", '-f', '-c', "$home/$kind.conf" or _exit 1;
    }
    push @daemons, $pid;
    until (IO::Socket::INET->new("127.0.0.1:$port{$kind}")) {
        die "bacula-$kind did not start" if waitpid $pid, WNOHANG;
        sleep 0.1;
    }
}

sub console (@commands) {
    write_file "$home/commands", map {"$_\n"} @commands, 'quit';
    my $answer = qx{"$root/usr/sbin/bacula-console" -n -c "$home/console.conf" < "$home/commands"};
    die "@commands: $answer" if $?;
    $answer;
}

# Starts the jobs together, and waits until they have ended.
sub run (@jobs) {
    my $answer = console map {"run $_ yes"} @jobs;
    die $answer if @jobs != (() = $answer =~ /Job queued/g);
    my $busy = "select 1 from job where endtime is null or jobstatus in ('C', 'R')";
    sleep 0.03 while column $busy;
}

# A job goes on writing to the catalog for a moment after its end is recorded.
sub settle () { sleep 0.05 until console('.status dir running') =~ /No Jobs running/ }

sub volumes ($where) {
    column "select volumename from media m join pool p using (poolid) where $where order by mediaid";
}

# The weeks.

sub back_up ($day, @present) {
    my %queue;
    for my $machine (@present) {
        next if $machine =~ /laptop|kiosk/ and chance 0.35;
        my $turn  = $day + $size{$machine};
        my $level = $turn % 21 == 0 ? 'Full' : $turn % 7 == 0 ? 'Differential' : 'Incremental';
        push @{ $queue{ $site{$machine} } }, "job=backup-$machine level=$level";
    }
    while (my @jobs = map { shift @{ $queue{$_} } // () } sort keys %queue) {
        set_clock now + between 20, 900;
        if (chance 0.09) {
            write_file "$home/offline";
            run $jobs[0];
            unlink "$home/offline";
            set_clock now + between 300, 1800;
        }
        run @jobs;
    }
    settle;
}

sub copy_offsite () {
    my @waiting = column q{
        select jobid from job j where type = 'B' and level = 'F' and jobstatus = 'T' and hasbase = 0
        and not exists (select from job where priorjobid = j.jobid) order by jobid};
    for my $id (@waiting) {
        my ($pool) = column 'select p.name from job join pool p using (poolid) where jobid = ?', $id;
        set_clock now + between 30, 400;
        run "job=copy-offsite jobid=$id pool=$pool";
        settle;
    }
}

sub expire_volumes () {
    my $expired = 'extract(epoch from lastwritten) + m.volretention + 600 < ' . now;
    console map {"prune volume=$_ yes"} volumes "volstatus = 'Used' and $expired";
}

sub change_pool ($name, %settings) {
    $pools{$name} = { %{ $pools{$name} }, %settings };
    configure;
    console 'reload';
    console "update pool=$name", "update volume allfrompool=$name";
}

my %joins = (crm => 6, laptop2 => 13, kiosk => 22);
for my $day (0 .. 34) {
    set_clock $first_day + 86400 * $day + 3600 * 11 + between 0, 7200;
    my @present = grep { ($joins{$_} // 0) <= $day and ($_ ne 'wiki' or $day < 27) } @machines;
    run "job=image-$_" for grep { has_image $_ and ($joins{$_} // 0) == $day } @present;
    set_clock now + between 600, 7200;
    work_on $_ for grep { $day % 7 < 5 or chance 0.3 } @present;
    save "$home/hosts/$_/var/log/system.log" for @present;

    if ($day % 9 == 8) {
        $edition{ pick @present }++;
        configure;
        console 'reload';
    }
    change_pool 'north-diff', days => 120  if $day == 17;
    change_pool 'offsite',    days => 1460 if $day == 26;

    set_clock $first_day + 86400 * $day + 3600 * 21 + between 0, 600;
    back_up $day, @present;

    if ($day % 7 == 5) {
        copy_offsite;
        run 'job=housekeeping';
        console 'update stats days=2';
    }
    expire_volumes if $day > 20 and $day % 3 == 0;
    if ($day % 14 == 12) {
        my @closed = volumes "p.name = 'offsite' and volstatus = 'Used'";
        console map {"update volume=$_ pool=legal-hold"} grep { chance 0.3 } @closed;
        console 'update volume allfrompool=legal-hold';
    }

    # Someone browses a few backups, which fills the cache of folders.
    my @done = column "select jobid from job where type = 'B' and jobstatus = 'T' order by 1 desc";
    console map { '.bvfs_update jobid=' . pick @done } 1 .. between 2, 9;
}

# Expired volumes that were not used again are thrown away, and so are the few jobs whose daemons
# failed to connect.
console map {"delete volume=$_ yes"} volumes "volstatus = 'Purged'";
console map {"delete jobid=$_"} column "select jobid from job where jobstatus = 'f'";

# The director counts each pool's volumes anew when it reads its configuration.
console 'reload';
