# A help desk in Request Tracker, with its articles and assets. Each person acts through RT's models.
use strict;
use feature 'signatures';
use Carp 'confess';
use File::Temp 'tempdir';

our ($now, $home);

# The clock moves between actions, so that the history covers months.
BEGIN {
    $now = 1_704_096_000;
    *CORE::GLOBAL::time = sub : prototype() { $now };
    *CORE::GLOBAL::gmtime = sub : prototype(;$) { CORE::gmtime($_[0] // $now) };
    $home = "$ENV{UNPACKED}/usr/share/request-tracker5";
    unshift @INC, "$home/lib";
}
use MIME::Entity;
use RT;

my $folder = tempdir(CLEANUP => 1);
($RT::EtcPath, $RT::LexiconPath) = ("$home/etc", "$home/po");
$RT::VarPath = $RT::LocalEtcPath = $ENV{RT_SITE_CONFIG_DIR} = $folder;
open my $settings, '>', "$folder/RT_SiteConfig.pm" or die $!;
print $settings <<'END';
Set($rtname, 'example.com');
Set($Organization, 'example.com');
Set($WebDomain, 'localhost');
Set($Timezone, 'UTC');
Set($DatabaseType, 'Pg');
Set($DatabaseHost, $ENV{PGHOST});
Set($DatabasePort, $ENV{PGPORT});
Set($DatabaseUser, $ENV{PGUSER});
Set($DatabasePassword, $ENV{PGPASSWORD});
Set($DatabaseName, $ENV{PGDATABASE});
Set($LogToSyslog, undef);
Set($LogToSTDERR, 'error');
Set($CorrespondAddress, 'help@example.com');
Set($CommentAddress, 'notes@example.com');
Set($MailCommand, sub { 1 });    # Mail is recorded, and goes nowhere.
Set(@LexiconLanguages, 'en');
Set(%GnuPG, Enable => 0);
Set(%SMIME, Enable => 0);
Set(%ServiceAgreements, Default => 'standard', Levels => {
    urgent => {StartImmediately => 1, Resolve => {RealMinutes => 240}},
    standard => {Starts => {RealMinutes => 60}, Resolve => {RealMinutes => 4320}},
    low => {Starts => {RealMinutes => 1440}, Resolve => {RealMinutes => 20160}},
});
1;
END
close $settings;

sub must ($result, @message) { $result or confess "@message" }

RT::LoadConfig();
RT::InitClasses();
RT::ConnectToDatabase();
must($RT::Handle->InsertSchema(undef));
must($RT::Handle->InsertInitialData);
RT::Init();
must($RT::Handle->InsertData("$home/etc/initialdata", undef, disconnect_after => 0));

# The application draws on rand for its message ids, so the choices have a generator of their own.
my $seed = 31;
sub below ($limit) { ($seed = $seed * 48271 % 2147483647) % $limit }
sub any (@choices) { $choices[ below(scalar @choices) ] }
sub favourite (@choices) { $choices[ below(1 + below(scalar @choices)) ] }

sub later () {
    $now += 60 + below(7200);
    DBIx::SearchBuilder::Record::Cachable->FlushCache;
}

my %signed_in;
sub as ($user, $class) { "RT::$class"->new($signed_in{$user} //= RT::CurrentUser->new($user)) }

sub load ($user, $class, $id) {
    my $record = as($user, $class);
    $record->Load($id);
    must($record->id, "no $class $id");
    $record;
}

sub create ($user, $class, %fields) {
    my $record = as($user, $class);
    must($class eq 'Group' ? $record->CreateUserDefinedGroup(%fields) : $record->Create(%fields));
    $record->id;
}

# Like RT's forms, this skips a value that is unchanged: the model would stamp the record for it.
sub change ($record, $field, $value) {
    my $set = "Set$field";
    must($record->$set($value)) if $record->$field ne $value;
}

sub person ($name, %fields) {
    later();
    create('root', 'User', Name => $name, RealName => ucfirst $name, EmailAddress => "$name\@example.org", %fields);
}
sub address ($user) { load('root', 'User', $user)->EmailAddress }

my @staff = map { person("agent$_", Privileged => 1) } 1 .. 14;
my @customers = map { person("customer$_", Organization => 'Company ' . (1 + below(15))) } 1 .. 70;
my @teams = map { create('root', 'Group', Name => "Team $_", Description => "Shift $_") } 1 .. 9;
my @departments = map { create('root', 'Group', Name => $_) } qw(Support Operations Finance);
my $company = create('root', 'Group', Name => 'All staff');
must(load('root', 'Group', $company)->AddMember($_)) for @departments;
must(load('root', 'Group', $departments[ $_ % 3 ])->AddMember($teams[$_])) for 0 .. $#teams;
for my $agent (@staff) {
    later();
    load('root', 'Group', any(@teams))->AddMember($agent) for 0 .. below(3);
}

sub grant ($group, $object, @rights) {
    must($group->PrincipalObj->GrantRight(Right => $_, Object => $object)) for @rights;
}
grant(RT->PrivilegedUsers, RT->System, qw(SeeQueue ShowTicket ShowTicketComments CreateTicket ModifyTicket
  OwnTicket ReassignTicket DeleteTicket SeeCustomField ModifyCustomField SeeClass ShowArticle CreateArticle
  ModifyArticle ModifyArticleTopics ShowCatalog ShowAsset CreateAsset ModifyAsset SeeGroup ModifySelf));

my @queues = map {
    later();
    my $id = create('root', 'Queue', Name => $_, Description => "Requests about \l$_", SLADisabled => 0);
    my $queue = load('root', 'Queue', $id);
    grant(RT->UnprivilegedUsers, $queue, qw(SeeQueue CreateTicket));
    grant($queue->RoleGroup('Requestor'), $queue, qw(ShowTicket ReplyToTicket));
    grant($queue->RoleGroup(any(qw(Cc AdminCc Owner))), $queue, 'CommentOnTicket');
    grant(load('root', 'Group', any(@teams)), $queue, qw(Watch WatchAsAdminCc));
    grant(load('root', 'User', any(@staff)), $queue, 'AdminQueue');
    must($queue->AddWatcher(Type => 'AdminCc', PrincipalId => any(@teams))) unless below(3);
    $id;
} qw(Hardware Accounts Network Billing Software Facilities);
create('root', 'Template', Queue => $_, Name => 'Autoreply in HTML',
    Content => "Subject: Received: {\$Ticket->Subject}\n\nWe have your request.\n") for @queues[ 0, 1, 3 ];

my %options = (
    Impact => [qw(person team site everyone)],
    Channel => [qw(mail phone desk)],
    Tags => [qw(recurring vendor security training warranty)],
    Location => [qw(north south annex store)],
    Audience => [qw(staff customers)],
);

sub field ($name, $type, $lookup, @objects) {
    later();
    my $field = load('root', 'CustomField', create('root', 'CustomField', Name => $name, Type => $type, LookupType => $lookup));
    must($field->AddValue(Name => $options{$name}[$_], SortOrder => 10 * $_)) for 0 .. $#{ $options{$name} };
    must($field->AddToObject($_)) for @objects;
}
my @classes = map { create('root', 'Class', Name => $_) } qw(Answers Procedures Policies);
my @catalogs = map { create('root', 'Catalog', Name => $_) } qw(Laptops Printers Phones);
must(load('root', 'Class', $classes[0])->AddToObject(load('root', 'Queue', $_))) for @queues;
must(load('root', 'Class', $classes[1])->AddToObject(load('root', 'Queue', $_))) for @queues[ 0, 2 ];
field('Impact', 'SelectSingle', 'RT::Queue-RT::Ticket', as('root', 'Queue'));
field('Channel', 'SelectSingle', 'RT::Queue-RT::Ticket', as('root', 'Queue'));
field('Tags', 'SelectMultiple', 'RT::Queue-RT::Ticket', as('root', 'Queue'));
field('Order number', 'FreeformSingle', 'RT::Queue-RT::Ticket', map { load('root', 'Queue', $_) } @queues[ 0, 3, 4 ]);
field('Location', 'SelectSingle', 'RT::Catalog-RT::Asset', map { load('root', 'Catalog', $_) } @catalogs);
field('Audience', 'SelectSingle', 'RT::Class-RT::Article', map { load('root', 'Class', $_) } @classes);
sub choose ($record, $name) { $record->AddCustomFieldValue(Field => $name, Value => favourite(@{ $options{$name} })) }

my @things = qw(laptop printer password invoice mailbox monitor badge licence router calendar backup phone);
my @troubles = ('does not start', 'is slow', 'is missing', 'needs renewing', 'shows an error', 'was replaced');
sub phrase () { ucfirst(any(@things)) . ' ' . any(@troubles) }

my %topics = map {
    my %within = (ObjectType => 'RT::Class', ObjectId => $_);
    my @top = map { create('root', 'Topic', Name => $_, Parent => 0, %within) } qw(Devices Services);
    $_ => [ @top, map { create('root', 'Topic', Name => ucfirst, Parent => any(@top), %within) } @things[ 0 .. 4 ] ];
} @classes;

my (@tickets, @articles, @assets, @reminders, %requestor, %absorbed, $messages);

sub message ($user, $subject) {
    my $mail = MIME::Entity->build(
        From => address($user), Type => 'text/plain', Charset => 'UTF-8',
        Data => [ map { phrase() . ".\n" } 0 .. below(5) ],
        defined $subject ? (Subject => $subject) : (),
        below(4) ? ('Message-ID' => '<' . ++$messages . '@mail.example.org>') : (),
    );
    return $mail if below(5);
    my ($type, $name, $data) = @{ any([ 'text/csv', 'csv', "1,2\n" ], [ 'image/png', 'png', "\x89PNG\0" ],
        [ 'application/pdf', 'pdf', "%PDF\0\xff" ]) };
    $mail->attach(Type => $type, Filename => any(@things) . below(50) . ".$name", Data => $data x (1 + below(20)));
    $mail;
}

sub open_ticket () {
    my ($customer, $subject, $by_phone) = (favourite(@customers), phrase(), !below(4));
    my $author = $by_phone ? favourite(@staff) : $customer;
    my $id = create($author, 'Ticket',
        Queue => favourite(@queues), Subject => $subject, Requestor => [$customer],
        MIMEObj => message($author, $subject), SLA => favourite(qw(standard low urgent)),
        InitialPriority => favourite(0, 50, 100), below(6) ? () : (Cc => [ any(@customers) ]),
        $by_phone ? (Owner => $author, Status => any(qw(new open)), TimeWorked => 5 * below(4),
            TimeEstimated => 30 * below(6)) : (),
    );
    $requestor{$id} = $customer;
    push @tickets, $id;
}

sub reply ($user, $ticket, $kind, $minutes) {
    my $subject = below(6) ? 'Re: ' . $ticket->Subject : undef;
    must($ticket->$kind(MIMEObj => message($user, $subject), TimeTaken => $minutes));
}

sub other_than ($ticket) { any(grep { $_ != $ticket->id } @tickets) }

sub merge ($agent, $ticket) {
    my ($id, $into) = ($ticket->id, other_than($ticket));
    return if $absorbed{$id};
    must($ticket->MergeInto($into));
    $absorbed{$into} = 1;
    @tickets = grep { $_ != $id } @tickets;
}

sub link_to ($agent, $ticket) {
    my $target = any(
        other_than($ticket), other_than($ticket), other_than($ticket), 'asset:' . any(@assets),
        'article:' . any(@articles), 'https://example.org/status/' . below(100));
    my $type = $target =~ /:/ ? 'RefersTo' : any(qw(RefersTo DependsOn MemberOf));
    $ticket->AddLink(Type => $type, (below(4) ? 'Target' : 'Base') => $target);
}

# RT may refuse a step, such as a status that the lifecycle forbids, and the work goes on.
my @steps = map { ($_->[1]) x $_->[0] } (
    [ 12, sub ($agent, $ticket) { reply($agent, $ticket, 'Correspond', 5 * below(12)) } ],
    [ 7, sub ($agent, $ticket) { reply($agent, $ticket, 'Comment', below(2) * 5 * below(20)) } ],
    [ 6, sub ($agent, $ticket) {
        my $customer = $requestor{ $ticket->id };
        reply($customer, load($customer, 'Ticket', $ticket->id), 'Correspond', 0);
    } ],
    [ 9, sub ($agent, $ticket) { $ticket->SetOwner(below(10) ? favourite(@staff) : RT->Nobody->id) } ],
    [ 14, sub ($agent, $ticket) { $ticket->SetStatus(favourite(qw(resolved open stalled rejected))) } ],
    [ 2, sub ($agent, $ticket) { change($ticket, TimeWorked => 15 * below(12)) } ],
    [ 2, sub ($agent, $ticket) { change($ticket, TimeLeft => 15 * below(8)) } ],
    [ 2, sub ($agent, $ticket) { change($ticket, Priority => any(0, 50, 100)) } ],
    [ 2, sub ($agent, $ticket) { change($ticket, Subject => phrase()) } ],
    [ 3, sub ($agent, $ticket) { change($ticket, SLA => any(qw(standard low urgent))) } ],
    [ 3, sub ($agent, $ticket) { change($ticket, Queue => any(@queues)) unless $ticket->Reminders->Collection->Count } ],
    [ 1, sub ($agent, $ticket) { $ticket->SetTold } ],
    [ 12, sub ($agent, $ticket) { choose($ticket, favourite(qw(Impact Tags Channel))) } ],
    [ 2, sub ($agent, $ticket) {
        my $tag = $ticket->CustomFieldValues('Tags')->First or return;
        must($ticket->DeleteCustomFieldValue(Field => 'Tags', ValueId => $tag->id));
    } ],
    [ 3, sub ($agent, $ticket) { $ticket->AddWatcher(Type => 'AdminCc', PrincipalId => any(@staff, @teams[ 0, 1 ])) } ],
    [ 2, sub ($agent, $ticket) {
        my $watcher = $ticket->RoleGroup('AdminCc')->id && $ticket->AdminCc->MembersObj->First or return;
        must($ticket->DeleteWatcher(Type => 'AdminCc', PrincipalId => $watcher->MemberId));
    } ],
    [ 9, \&link_to ],
    [ 2, sub ($agent, $ticket) {
        my $link = $ticket->RefersTo->First or return;
        $ticket->DeleteLink(Type => 'RefersTo', Target => $link->Target);
    } ],
    [ 2, \&merge ],
    [ 1, sub ($agent, $ticket) {
        push @reminders, must($ticket->Reminders->Add(Subject => 'Call back', Owner => $agent));
    } ],
    [ 1, sub ($agent, $ticket) { load($agent, 'User', $agent)->ToggleBookmark($ticket) } ],
    [ 1, sub ($agent, $ticket) {
        my $id = $ticket->id;
        @tickets = grep { $_ != $id } @tickets if ($ticket->SetStatus('deleted'))[0];
    } ],
);

sub write_article () {
    my ($agent, $class) = (favourite(@staff), favourite(@classes));
    push @articles, create($agent, 'Article', Name => 'Note ' . (1 + @articles), Summary => phrase(),
        Class => $class, Topics => [ any(@{ $topics{$class} }) ]);
    choose(load($agent, 'Article', $articles[-1]), 'Audience');
}

sub buy_asset () {
    push @assets, create(favourite(@staff), 'Asset', Name => any(@things) . '-' . (100 + @assets),
        Catalog => favourite(@catalogs), HeldBy => any(@customers), below(2) ? (Owner => any(@staff)) : ());
}

my @chores = (
    \&write_article, \&buy_asset, \&buy_asset,
    sub { change(load(any(@staff), 'Article', any(@articles)), Summary => phrase()) },
    sub { load(any(@staff), 'Asset', any(@assets))->SetStatus(any(qw(allocated in-use recycled))) },
    sub { choose(load(any(@staff), 'Asset', any(@assets)), 'Location') },
    sub { change(load('root', 'User', any(@customers)), City => 'Town ' . below(12)) },
    sub {
        my ($team, $agent) = (load('root', 'Group', any(@teams)), any(@staff));
        $team->HasMember($agent) ? $team->DeleteMember($agent) : $team->AddMember($agent);
    },
);

for my $start (\&write_article, \&buy_asset, \&open_ticket) {
    for (1 .. 6) { later(); $start->() }
}
for my $round (1 .. 240) {
    later();
    open_ticket();
    for (1 .. 6) {
        later();
        my $recent = @tickets < 30 || !below(8) ? @tickets : 30;
        my $agent = favourite(@staff);
        any(@steps)->($agent, load($agent, 'Ticket', $tickets[ -1 - below($recent) ]));
    }
    for (0 .. below(2)) { later(); any(@chores)->() }
    later();
    load(any(@staff), 'Ticket', shift @reminders)->SetStatus('resolved') if @reminders && !below(25);
    must(load('root', 'Group', $teams[ $round / 60 + 2 ])->SetDisabled(1)) if $round % 60 == 0;
    must(load('root', 'Group', $teams[3])->SetDisabled(0)) if $round == 150;
}
for my $user (@customers[ -5 .. -1 ]) {
    later();
    must(load('root', 'User', $user)->SetDisabled(1));
}
