# Nightly builds tested by openQA. People use its REST API, and workers call its models.
use strict;
use feature 'signatures';
use File::Temp 'tempdir';
use FindBin;

BEGIN {
    $ENV{MOJO_HOME} = "$ENV{UNPACKED}/usr/share/openqa";
    $ENV{OPENQA_BASEDIR} = $ENV{OPENQA_CONFIG} = $ENV{TMPDIR} = tempdir(CLEANUP => 1);
    $FindBin::Bin = "$ENV{MOJO_HOME}/script";
    unshift @INC, "$ENV{MOJO_HOME}/lib";
}
use Mojo::File 'path';
use Mojo::UserAgent;
use Mojolicious::Plugin::AssetPack;
use OpenQA::Constants 'WEBSOCKET_API_VERSION';
use OpenQA::Scheduler::Client;
use OpenQA::WebAPI;
use OpenQA::WebSockets::Client;

# Nothing fetches style sheets, or calls the scheduler's and the workers' daemons.
*Mojolicious::Plugin::AssetPack::process = sub { };
*OpenQA::Scheduler::Client::wakeup = sub { };
*OpenQA::WebSockets::Client::send_msg = sub { };

my $home = path($ENV{OPENQA_BASEDIR});
$home->child("openqa/$_")->make_path for qw(db testresults share/factory/iso share/factory/tmp);
$home->child('database.ini')->spurt("[production]\ndsn = dbi:Pg:dbname=$ENV{PGDATABASE}\n");
$home->child('openqa.ini')->spurt("[auth]\nmethod = Fake\n[logging]\nlevel = warn\n");
my $app = OpenQA::WebAPI->new;
my $browser = Mojo::UserAgent->new;
$browser->server->app($app);
sub table ($name) { $app->schema->resultset($name) }

# The application draws on rand for its tokens, so the choices have a generator of their own.
my $seed = 24;
sub below ($limit) { ($seed = $seed * 48271 % 2147483647) % $limit }
sub favourite (@choices) { $choices[ below(1 + below(scalar @choices)) ] }

my @tokens = map {
    my $user = table('Users')->create_user("tester$_", nickname => "tester$_");
    $user->update({is_admin => 1, is_operator => 1});
    my $key = $user->api_keys->create({})->discard_changes;
    join ':', $user->name, $key->key, $key->secret;
} 1 .. 6;

sub api ($method, $route, @body) {
    my $url = $browser->server->url->clone->path("/api/v1/$route")->userinfo(favourite(@tokens));
    my $reply = $browser->$method($url, {Accept => 'application/json'}, @body)->result;
    die "$method $route: ", substr($reply->body, 0, 1000) unless $reply->is_success;
    $reply->json;
}
sub post ($route, %fields) { api(post => $route, form => \%fields) }

my @suites = qw(install textmode raid encryption upgrade desktop browser containers network);
my %needs_install = map { $_ => 1 } qw(desktop browser containers);
post('test_suites', name => $_, $needs_install{$_} ? ('settings[START_AFTER_TEST]' => 'install') : ())
  for @suites;
my @machines = map { post('machines', name => $_, backend => 'qemu')->{id} } qw(bios uefi laptop);
my $parent = post('parent_groups', name => 'Releases')->{id};
my @products;
for my $release ([qw(alder rolling)], [qw(alder 15.4)], [qw(Birch 9)], [qw(cedar 3.1)]) {
    my ($distri, $version) = @$release;
    my %within = $version eq 'rolling' ? () : (parent_id => $parent);
    my $group = post('job_groups', name => "$distri $version", %within)->{id};
    for my $medium ([qw(DVD x86_64)], [qw(NET x86_64)], [qw(DVD aarch64)]) {
        my ($flavor, $arch) = @$medium;
        my %product = (distri => lc $distri, version => $version, flavor => $flavor, arch => $arch);
        my %template = (group_id => $group, product_id => post('products', %product)->{id});
        $template{machine_id} = favourite(@machines);
        post('job_templates', %template, test_suite_id => table('TestSuites')->find({name => $_})->id)
          for grep { $_ eq 'install' || below(5) < 3 } @suites;
        push @products,
          {DISTRI => $distri, VERSION => $version, FLAVOR => $flavor, ARCH => $arch, group => $group};
    }
}
for (0 .. 39) {
    post('workers', host => 'rack' . int($_ / 8), instance => 1 + $_ % 8, cpu_arch => 'x86_64',
        mem_max => 65536, worker_class => 'qemu_x86_64', websocket_api_version => WEBSOCKET_API_VERSION);
}

my @modules = qw(boot welcome partitioning users packages reboot login console updates services logs shutdown);

# A worker reports each module as it starts and ends, and may be left in the middle of the job.
sub work ($job, $finish) {
    my $worker = favourite(grep { !$_->job_id } table('Workers')->search({}, {order_by => 'id'})->all);
    $job->set_assigned_worker($worker);
    $worker->update({job_id => $job->id});
    $job->prepare_for_work($worker);
    my @planned = below(30) ? grep { $_ eq 'boot' || below(3) } @modules : ();
    my %flags = (boot => {fatal => 1}, partitioning => {fatal => 1}, login => {milestone => 1},
        logs => {ignore_failure => 1});
    my @order = map { {name => $_, category => $job->TEST, script => "tests/$_.pm", flags => $flags{$_}} } @planned;
    $job->update_status({test_order => \@order});
    my $flaky = !below(4);
    for my $name (@planned) {
        return $job->update_module($name, {result => 'running', details => []}) if !$finish && !below(4);
        my $result = !below($flaky ? 4 : 60) ? 'fail' : !below(12) ? 'skip' : 'ok';
        $job->update_module($name, {result => $result, dents => !below(14), details => []});
        last if $result eq 'fail' && ($flags{$name} // {})->{fatal};
    }
    post('jobs/' . $job->id . '/set_done') if $finish;
}

sub jobs (%where) { table('Jobs')->search(\%where, {order_by => 'id'})->all }
sub ready () { jobs(state => 'scheduled', blocked_by_id => undef) }

sub review ($job) {
    my $route = 'jobs/' . $job->id;
    post("$route/comments", text => 'Looks like boo#' . (1200 + below(40))) if !$job->is_ok && below(2);
    api(put => $route, json => {group_id => favourite(@products)->{group}}) unless below(25);
    return if $job->has_dependencies;
    if (!$job->is_ok && below(2)) { post("$route/restart") }
    elsif (!below(12)) { api(delete => $route) }
}

sub publish ($night) {
    my %build = %{ favourite(@products) };
    delete $build{group};
    $build{BUILD} = sprintf '%04d.%d', 300 + $night, 1 + below(3);
    if (below(8)) {
        $build{ISO} = join('-', @build{qw(DISTRI VERSION FLAVOR ARCH BUILD)}) . '.iso';
        $home->child("openqa/share/factory/iso/$build{ISO}")->spurt('x' x (1000 + below(9000)));
    }
    post('isos', %build, below(3) ? () : (async => 1));
}

for my $night (1 .. 18) {
    publish($night) for 1 .. 3 + below(3);
    $app->minion->perform_jobs_in_foreground;
    post('jobs/' . $_->id . '/cancel') for grep { !below(15) && !$_->has_dependencies } ready;
    my @finished;
    for (1 .. 2) {
        for my $job (ready) {
            work($job, 1);
            push @finished, $job->id;
        }
    }
    review($_) for jobs(id => {-in => \@finished});
}

# The last night's jobs are still waiting or running when the cleanup of assets comes round.
publish(19) for 1 .. 8;
$app->minion->perform_jobs_in_foreground;
work($_, 0) for grep { defined && below(4) } (ready)[0 .. 27];
$app->gru->enqueue_limit_assets;
$app->minion->perform_jobs_in_foreground;
my $failed = $app->minion->jobs({states => ['failed']})->next;
die "$failed->{task}: $failed->{result}" if $failed;
