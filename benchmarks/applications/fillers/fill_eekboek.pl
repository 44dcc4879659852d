# Five years of a printing firm's books in EekBoek, entered with the commands of its shell.
use strict;
use File::Temp qw(tempdir);
use List::Util qw(sum0);

use DBI;
use EB;

our ($cfg, $dbh);    # the application looks for these here

srand 31;
sub between { $_[0] + int rand $_[1] - $_[0] + 1 }
sub chance  { rand() < $_[0] }
sub pick    { $_[ @_ * rand()**2 ] }    # the first are the most popular
sub euros   { sprintf('%.2f', $_[0] / 100) =~ tr/./,/r }

my $folder = tempdir(CLEANUP => 1);

sub write_file {
    my ($name, $text) = @_;
    open my $file, '>', "$folder/$name" or die $!;
    print $file $text;
    close $file or die $!;
    "$folder/$name";
}

# A group of the chart of accounts. Its accounts are numbered in tens: group 41 has 4100, 4110...
sub group {
    my ($id, $name, $count, $kind, @taxes) = @_;
    my @accounts = map {
        my $tax = @taxes ? $taxes[ $_ % @taxes ] : '';
        sprintf "  %d %s %s %d %s\n", 100 * $id + 10 * $_, $kind, $name, $_ + 1, $tax && ":btw=$tax";
    } 0 .. $count - 1;
    join '', "  $id $name\n", @accounts;
}

my $chart = write_file('chart.dat', <<"END");
Verdichting 9 99
Balansrekeningen
  1 Assets
@{[ group(10, 'Machine', 6, 'D'), group(11, 'Wear of machine', 6, 'C'), group(12, 'Bank', 4, 'D') ]}
@{[ group(13, 'Till', 2, 'D'), group(14, 'Money in transit', 1, 'D') ]}
  15 Owed to us
  1500 D Trade customers :koppeling=deb
  1510 D Web customers
  2 Liabilities
@{[ group(20, 'Loan', 3, 'C'), group(21, 'Accrual', 4, 'C') ]}
  22 Owed by us
  2200 C Suppliers of goods :koppeling=crd
  2210 C Suppliers of services
  23 Turnover tax
  2300 C Charged at the high rate :koppeling=btw_vh
  2310 C Charged at the low rate :koppeling=btw_vl
  2320 D Paid at the high rate :koppeling=btw_ih
  2330 D Paid at the low rate :koppeling=btw_il
  2340 C Settled :koppeling=btw_ok
  3 Equity
  30 Capital
  3000 C Retained earnings :koppeling=winst
Resultaatrekeningen
  4 Running costs
@{[ group(40, 'Wages', 5, 'K'), group(41, 'Premises', 8, 'K', 'hoog', 'hoog', '') ]}
@{[ group(42, 'Office', 10, 'K', 'hoog', 'laag', 'hoog', ''), group(43, 'Depreciation', 6, 'K') ]}
@{[ group(44, 'Bank charges', 3, 'K') ]}
  7 Cost of sales
@{[ group(70, 'Paper and ink', 10, 'K', 'hoog', 'hoog', 'laag') ]}
  8 Revenue
@{[ group(80, 'Print work', 10, 'O', 'hoog', 'laag', 'hoog', '') ]}
@{[ group(81, 'Counter sales', 4, 'O', 'hoog', 'laag') ]}
Dagboeken
  S Sales :type=verkoop
  W Webshop :type=verkoop :rekening=1510
  G Goods :type=inkoop
  E Expenses :type=inkoop :rekening=2210
  B1 Current :type=bank :rekening=1200 :dc
  B2 Second :type=bank :rekening=1210
  B3 Savings :type=bank :rekening=1220
  T1 Counter :type=kas :rekening=1300 :dc
  T2 Petty :type=kas :rekening=1310
  A Adjustments :type=memoriaal
BTW Tarieven
  H21 High :tariefgroep=hoog :perc=21,00
  L09 Low :tariefgroep=laag :perc=9,00
END

EB->app_init({ app => 'EekBoek', nostdconf => 1 });
$cfg->newval(qw(database driver postgres));
$cfg->newval(qw(database name), $ENV{PGDATABASE});
require "EB/$_.pm" for qw(DB DB/Postgres Shell Tools/Schema);

# The application would put a prefix before the database's name.
*EB::DB::Postgres::_dsn = sub {'dbi:Pg:'};

# Its errors are messages that start with a question mark.
$SIG{__WARN__} = sub { die @_ if $_[0] =~ /^\?/ };

$dbh = EB::DB->new;
$dbh->connectdb(1);
EB::Tools::Schema->create($chart);
$dbh->setup;
my $shell = EB::Shell->new({ interactive => 0 });

sub enter {
    my ($command, @words) = @_;
    my $answer = $shell->${ \lc "do_$command" }(@words);
    die "$command @words: $answer" if $answer =~ /^\?/ || $answer && $command =~ /^adm_/;
    $answer =~ /(\w+:\d+)/ ? $1 : undef;    # a new booking's daybook and number
}

# This connection only reads, as the application's reports do.
my $db = DBI->connect('dbi:Pg:', '', '', { RaiseError => 1, ReadOnly => 1, ChopBlanks => 1 });
sub rows { @{ $db->selectall_arrayref(shift, { Slice => {} }, @_) } }

my @accounts = rows(<<'END');
select acc_id as id, acc_struct as grp, btw_alias as tax, btw_perc / 10000.0 as rate
from accounts left join btwtabel on btw_id = acc_btw order by acc_id
END
sub account { my %wanted = map { $_ => 1 } @_; pick(grep { $wanted{ $_->{grp} } } @accounts) }

my %books = (
    Sales    => { groups => [80],       size => 90000, payment => 'deb' },
    Webshop  => { groups => [80],       size => 9000,  payment => 'deb' },
    Goods    => { groups => [70],       size => 50000, payment => 'crd' },
    Expenses => { groups => [ 42, 41 ], size => 20000, payment => 'crd' },
);
my ($year, $month, $serial) = (2020, 1, 1000);
sub day { sprintf '%d-%02d-%02d', $year, $month, $_[0] }

sub add_party {
    my ($book) = @_;
    my $party = {
        code    => uc(substr $book, 0, 3) . $serial++,
        account => account(@{ $books{$book}{groups} }),
        abroad  => chance(0.2) && pick(qw(intra extra)),
    };
    enter('relatie', "--dagboek=$book", $party->{abroad} ? "--btw=$party->{abroad}" : (),
        $party->{code}, "Firm $serial", $party->{account}{id});
    push @{ $books{$book}{parties} }, $party;
}

sub open_books {
    my %balance = (1000 => 4200000, 1010 => 1850000, 1100 => -900000, 1200 => 2310455,
        1210 => 640210, 1220 => 1500000, 1300 => 42035, 1310 => 15000, 2000 => -3000000);
    my %control = (Sales => 1500, Webshop => 1510, Goods => 2200, Expenses => 2210);
    enter(adm_naam => 'Printing firm');
    enter(adm_btwperiode => 'kwartaal');
    enter(adm_begindatum => $year);
    enter(adm_boekjaarcode => $year);
    for my $book (sort keys %books) {
        add_party($book) for 1 .. 12;
        for my $n (1 .. 4) {
            my $amount = between(1000, $books{$book}{size});
            enter(adm_relatie => "$book:2019:$n", '2019-12-' . between(10, 28),
                pick(@{ $books{$book}{parties} })->{code}, "Old invoice $n", euros($amount));
            $balance{ $control{$book} } += $books{$book}{payment} eq 'deb' ? $amount : -$amount;
        }
    }
    $balance{3000} = -sum0 values %balance;
    enter(adm_balanstotaal => euros(sum0 grep { $_ > 0 } values %balance));
    enter(adm_balans => $_, euros(abs $balance{$_})) for sort keys %balance;
    enter('adm_open');
}

sub attachment {
    return "--bijlage=https://example.org/scans/" . between(1, 10**between(2, 6)) if chance(0.08);
    return () unless chance(0.25);
    my $text = join '', map { 'Item ' . between(1, 9999) . "\n" } 1 .. between(2, 60);
    '--bijlage=' . write_file('scan' . $serial++ . '.txt', $text);
}

sub subject { pick(qw(Leaflets Posters Cards Booklets Labels Banners Menus)) . ' ' . between(1, 400) }

sub invoice {
    my ($book, $date) = @_;
    my ($party, $size) = (pick(@{ $books{$book}{parties} }), $books{$book}{size});
    my @options = (attachment(), chance(0.6) ? "--ref=N" . $serial++ : ());
    my $sign = chance(0.05) ? -1 : 1;    # a credit note
    my @amounts = map { $sign * between(500, $size) } 1 .. pick(1 .. 5);
    my ($usual, @lines) = $party->{account};
    if ($book eq 'Goods' && !$party->{abroad} && chance(0.08)) {
        @lines = ('New machine', euros(between(90000, 400000)) . '@h21-k', account(10)->{id});
    }
    elsif ($book eq 'Goods' && !$party->{abroad} && chance(0.6)) {
        # The supplier has rounded the tax once, over all the lines.
        my $net = sum0 @amounts;
        push @options, '--totaal=' . euros($net + sprintf '%.0f', $net * $usual->{rate});
        @lines = map { (subject(), euros($_) . '@-', $usual->{id}) } @amounts;
    }
    else {
        for my $amount (@amounts) {
            my $account = chance(0.6) ? $usual : account(@{ $books{$book}{groups} });
            my $tax = !$account->{tax} || $book eq 'Webshop' ? '' : pick('@-', '', '@-', '@l09-', '@0');
            push @lines, chance(0.15) ? '' : subject(), euros($amount) . $tax, $account->{id};
        }
    }
    enter($book, @options, $date, 'Order ' . $serial++, $party->{code}, @lines);
}

# Payments of open invoices, some in part, as lines of a statement.
sub payments {
    my ($odds, $from, $to, @books) = @_;
    my @open = rows(<<'END', \@books, day($from));
select dbk_desc as book, bsk_bky as year, bsk_nr as nr, bsk_open as open, bsk_id % 23 as mood,
    bsr_rel_code as party
from boekstukken join dagboeken on dbk_id = bsk_dbk_id
join boekstukregels on bsr_bsk_id = bsk_id and bsr_nr = 1
where bsk_open <> 0 and dbk_desc = any(?) and bsk_date < ? order by bsk_id
END
    map {
        my $amount = chance(0.18) ? int($_->{open} * between(2, 8) / 10) : $_->{open};
        my $named = $amount == $_->{open} && chance(0.5) ? $_->{party} : join ':', @$_{qw(book year nr)};
        [ $books{ $_->{book} }{payment}, day(between($from, $to)), $named, euros($amount) ];
    } grep { $_->{mood} && chance($_->{mood} < 3 ? 0.05 : $odds) } @open;    # a few pay late or never
}

sub line {
    my ($day, $text, $amount, $account) = @_;
    [ 'std', day($day), $text, euros($amount), $account ];
}

# Now and then the last line is overlooked, and the statement is deleted and entered again.
sub statement {
    my ($book, $day, @lines) = @_;
    return unless @lines;
    @lines = sort { $a->[1] cmp $b->[1] } @lines;
    my @head = (day($day), "$book up to " . day($day));
    if (@lines > 1 && chance(0.12)) {
        my $wrong = enter($book, @head, map {@$_} @lines[ 0 .. $#lines - 1 ]);
        enter(verwijder => $wrong);
        unshift @head, '--nr=' . ($wrong =~ s/.*://r);
    }
    enter($book, attachment(), @head, map {@$_} @lines);
}

sub half_month {
    my ($from, $to) = @_;
    for my $day (sort { $a <=> $b } map { between($from, $to) } 1 .. between(4, 8)) {
        my $book = pick(qw(Sales Goods Webshop Expenses));
        add_party($book) if chance(0.15);
        my $booking = invoice($book, day($day));
        next unless chance(0.08);
        enter(verwijder => $booking);
        invoice($book, day($day)) if chance(0.7);
    }
    statement(Current => $to, payments(0.45, $from, $to, qw(Sales Goods)),
        chance(0.5) ? line($to, 'Charges', -between(300, 2500), account(44)->{id}) : (),
        $to > 20 ? line(25, 'Wages', -between(40000, 70000), account(40)->{id}) : ());
    statement(Second => $to, payments(0.6, $from, $to, qw(Webshop Expenses)));
}

sub month_end {
    my ($banked, $float) = map { chance($_) ? 5000 * between(1, 6) : 0 } 0.6, 0.3;
    statement(Counter => 28,
        (map { line(between(1, 28), 'Takings', between(2000, 16000), account(81)->{id}) } 1 .. between(1, 4)),
        $banked ? line(27, 'To the bank', -$banked, 1400) : (),
        $float  ? line(26, 'To petty cash', -$float, 1400) : ());
    statement(Savings => 28, $banked ? line(28, 'From the counter', $banked, 1400) : (),
        $month % 6 ? () : line(28, 'Repayment', -50000, 2000));
    statement(Petty => 28, $float ? line(26, 'From the counter', $float, 1400) : (),
        map { line(between(1, 28), 'Receipt ' . $serial++, -between(200, 5000), account(42)->{id}) }
            1 .. between(0, 3));
    return if $month % 3;
    my %wear = map { 10 * $_ => between(10000, 60000) } 0 .. between(0, 3);
    enter(Adjustments => day(28), 'Depreciation', map {
        ('std', 'Written off', euros(-$wear{$_}), 4300 + $_, 'std', 'Wear', euros($wear{$_}), 1100 + $_)
    } sort keys %wear);
    my @written_off = payments(0.08, 28, 28, 'Webshop');
    enter(Adjustments => day(28), 'Bad debt', @$_, 'std', 'Not collected', "-$_->[3]" =~ s/^--//r, 4420)
        for @written_off;
}

open_books();
for (2020 .. 2024) {
    $year = $_;
    for (1 .. ($year == 2024 ? 10 : 12)) {
        $month = $_;
        half_month(1, 14);
        half_month(15, 28);
        month_end();
        if ($month == 12) {    # a trial closing brings a forgotten cost to light
            enter(jaareinde => "--boekjaar=$year");
            my $amount = between(10000, 90000);
            enter(Adjustments => day(31), 'Accrued', 'std', 'Holiday pay', euros(-$amount), 4040,
                'std', 'Still to pay', euros($amount), account(21)->{id});
        }
        enter(btwaangifte => '--definitief', '--noreport', 'k' . $month / 3) unless $month % 3;
    }
    last if $year == 2024;
    enter(adm_boekjaarcode => $year + 1);
    enter('adm_open');
    enter(jaareinde => "--boekjaar=$year", $year < 2023 ? '--definitief' : ());
    enter(schema => 'gbk', 4500 + $year % 100, 'K', "Trade fair $year", 42);
    enter(schema => 'gbk', 1600 + $year % 100, 'D', "Deposit $year", 15);
}
