# A wholesaler's year in SQL-Ledger. Each call gives one of its modules the fields of a web form.
use strict;
use List::Util qw(min sum0 uniq);
use POSIX qw(strftime);

BEGIN { chdir "$ENV{UNPACKED}/usr/share/sql-ledger" or die $!; unshift @INC, '.' }
use DBI;
require "SL/$_.pm" for qw(Form User AM CP CT GL HR IC IR IS OE OP PE VR);

srand 24;
sub between { $_[0] + int rand $_[1] - $_[0] + 1 }
sub chance  { rand() < $_[0] }
sub pick    { $_[ @_ * rand()**2 ] }    # the first are the most popular
sub money   { sprintf '%.2f', $_[0] }
sub date    { strftime '%Y-%m-%d', gmtime 1704067200 + 86400 * $_[0] }

my %config = (dbconnect => 'dbi:Pg:', dbdriver => 'Pg', dateformat => 'yy-mm-dd');
my ($today, $serial, @staff) = (0, 100);

sub form {
    my $form = Form->new;
    my %fields = (
        login => pick(@staff), currency => 'USD', defaultcurrency => 'USD', precision => 2, @_);
    @$form{ keys %fields } = values %fields;
    $form;
}

sub submit {
    my ($module, $action, @fields) = @_;
    my $form = form(@fields);
    $module->$action(\%config, $form);
    $form;
}

# The fields of a form's rows end in the row's number.
sub numbered {
    map { my $row = $_; map { ("${_}_$row" => $_[ $row - 1 ]{$_}) } keys %{ $_[ $row - 1 ] } } 1 .. @_;
}

my %dataset = (dbdriver => 'Pg', map { $_ => $ENV{PGDATABASE} } qw(db dbname dbdefault));
User->dbcreate(form(%dataset, chart => 'Default', company => 'Wholesale'));
User->dbupdate(form(%dataset));

# This connection only reads, as the application's lists do.
my $db = DBI->connect('dbi:Pg:', '', '', { RaiseError => 1, ReadOnly => 1 });
sub rows    { @{ $db->selectall_arrayref(shift, { Slice => {} }, @_) } }
sub choices { map {"--$_->{id}"} rows("select id from $_[0] order by id") }

for my $n (1 .. 8) {
    submit(HR => 'save_employee', name => "Clerk $n", employeelogin => "clerk$n", sales => 1,
        employeenumber => "E$n", payperiod => 12, paymentmethod => '--0', city => 'Town 1');
    push @staff, "clerk$n";
}

my %list;
for my $kind (qw(department warehouse business paymentmethod)) {
    submit(AM => "save_$kind", description => "\u$kind $_", role => 'P') for 1 .. 33;
    my @ids = map { substr $_, 2 } choices($kind);
    submit(AM => 'move', db => $kind, fld => 'id', id => pick(@ids), move => pick(qw(down up)))
        for 1 .. 25;
    submit(AM => "delete_$kind", id => $ids[$_]) for between(0, 15), between(16, 32);
}
submit(PE => 'save_partsgroup', partsgroup => "Range $_") for 1 .. 9;
submit(PE => 'save_project', projectnumber => "J$_", description => "Site $_") for 1 .. 12;
$list{$_} = [ choices($_) ]
    for qw(department warehouse business paymentmethod partsgroup project employee);
sub choose { chance($_[1] // 1) ? pick(@{ $list{ $_[0] } }) : '' }

my %rate = (2310 => 0.1, 2320 => 0.14);
my %names;

sub person {
    my $n = $serial++;
    (   firstname => 'First' . between(1, 30), lastname => "Last$n", phone => "555-0$n",
        fax => chance(0.4) ? "555-1$n" : '', email => "office$n\@example.org");
}

for my $kind ('vendor', 'customer') {
    for my $n (1 .. ($kind eq 'vendor' ? 40 : 110)) {
        my %name = (
            db => $kind, name => "\u$kind $n", "${kind}number" => "N$serial", person(),
            typeofcontact => 'company', gender => pick(qw(F M)), curr => 'USD',
            address1 => between(1, 200) . ' Main Street', city => 'Town ' . between(1, 12),
            terms => pick(30, 14, 60, 0), creditlimit => 1000 * between(0, 20),
            business => choose('business', 0.7), employee => choose('employee'),
            paymentmethod => choose('paymentmethod', 0.8), payment_accno => pick(1060, 1065),
            arap_accno => $kind eq 'vendor' ? 2100 : 1200, taxaccounts => '2310 2320',
            map { ("tax_$_" => chance(0.85)) } sort keys %rate);
        $name{id} = submit(CT => 'save', %name)->{id};
        push @{ $names{$kind} }, \%name;
    }
}

sub change_contact {
    my $name = pick(@{ $names{ pick(qw(customer vendor)) } });
    %$name = (%$name, person(), terms => pick(30, 14, 60, 0));
    my ($ids) = rows('select a.id as addressid, c.id as contactid from address a
        join contact c using (trans_id) where trans_id = ?', $name->{id});
    submit(CT => 'save', %$name, %$ids);
}

sub save_part {
    my ($part) = @_;
    my ($stored) = rows('select lastcost from parts where id = ?', $part->{id} // 0);
    my @models = map { { make => 'Make ' . between(1, 9), model => 'M' . $serial++ } }
        1 .. ($part->{item} eq 'part' ? pick(0, 1, 2, 3) : 0);
    $part->{id} = submit(IC => 'save', %$part, %{ $stored // {} }, priceupdate => date($today),
        makemodel_rows => scalar @models, numbered(@models))->{id};
}

my (@goods, @services);
for my $n (1 .. 130) {
    my ($cost, $tax, $range) = (between(150, 9000) / 100, pick(2310, 2320), pick(20, 30));
    my %part = (
        partnumber => "P$n", description => "Item $n", sellprice => money($cost * (1.3 + rand)),
        listprice => money($cost * 2.4), partsgroup => choose('partsgroup', 0.9), cost => $cost,
        taxaccounts => $tax, "IC_tax_$tax" => 1);
    my %kind = $n <= 115
        ? (item => 'part', unit => pick(qw(ea box kg)), weight => between(1, 80) / 10,
            rop => 5 * between(0, 6), IC_inventory => "15$range", IC_income => "40$range",
            IC_expense => "50$range")
        : (item => 'service', unit => 'hr', IC_income => 4320, IC_expense => 5010);
    my $part = { %part, %kind };
    save_part($part);
    push @{ $n <= 115 ? \@goods : \@services }, $part;
}

sub change_part {
    my $part = pick(@goods);
    $part->{sellprice} = money($part->{sellprice} * (0.95 + rand 0.2));
    $part->{description} .= ' II';
    $part->{unit} = pick(qw(ea box kg));
    save_part($part);
}

sub line {
    my ($kind, $part) = @_;
    my $sale = $kind eq 'customer';
    return {
        %$part{qw(id description unit taxaccounts)},
        qty => $sale ? pick(1 .. 12) : 5 * between(2, 12), discount => pick(0, 0, 5, 10, 15),
        sellprice => $sale ? $part->{sellprice} : money($part->{cost} * (0.85 + rand 0.3)),
        projectnumber => choose('project', 0.15) };
}

# An order or an invoice. Only the invoices of customers have services on them.
sub document {
    my ($kind, $type, @parts) = @_;
    @parts = uniq map { pick(@goods) } 1 .. pick(1 .. 6) unless @parts;
    push @parts, pick(@services) if "$kind $type" eq 'customer invoice' && chance(0.3);
    return {
        vc => $kind, type => $type, transdate => date($today), name => pick(@{ $names{$kind} }),
        department => choose('department', 0.7), warehouse => choose('warehouse'),
        employee => choose('employee'), lines => [ map { line($kind, $_) } @parts ] };
}

sub fields {
    my ($document) = @_;
    my ($name, $lines) = @$document{qw(name lines)};
    my @taxes = grep { $name->{"tax_$_"} } sort keys %rate;
    (   terms => $name->{terms}, %$document, "$name->{db}_id" => $name->{id},
        taxaccounts => "@taxes", (map { ("${_}_rate" => $rate{$_}) } @taxes),
        rowcount => @$lines + 1, numbered(@$lines));
}

my %side = (customer => [qw(AR IS)], vendor => [qw(AP IR)]);
my (@invoices, @orders);

sub post_invoice {
    my ($invoice) = @_;
    my ($name, $book, $module) = ($invoice->{name}, @{ $side{ $invoice->{vc} } });
    push @invoices, $invoice unless $invoice->{id};
    $invoice->{invnumber} //= 'I' . $serial++;
    $invoice->{terms} //= $name->{terms};
    # The last row of payments is the empty one, which offers the usual way to pay.
    my @payments = (@{ $invoice->{payments} //= [] },
        { "${book}_paid" => $name->{payment_accno}, paymentmethod => $name->{paymentmethod} });
    $invoice->{id} = submit($module => 'post_invoice', fields($invoice),
        $book => $name->{arap_accno}, paidaccounts => scalar @payments, numbered(@payments),
        duedate => form()->add_date(\%config, @$invoice{qw(transdate terms)}, 'days'))->{id};
}

sub pay {
    my $invoice = $invoices[ rand @invoices ];
    my $book = $side{ $invoice->{vc} }[0];
    my ($row) = rows("select amount - paid as due from $book where id = ?", $invoice->{id});
    return if $row->{due} < 0.01;
    my %payment = (
        paid => money($row->{due} * pick(1, 1, 0.5, 0.3)), datepaid => date($today),
        "${book}_paid" => pick(1060, 1065), paymentmethod => choose('paymentmethod'),
        source => $serial++);
    push @{ $invoice->{payments} }, \%payment;
    submit(CP => 'post_payment', %payment, ARAP => $book, type => 'check', rowcount => 1,
        amount => $payment{paid}, numbered({ id => $invoice->{id}, checked => 1, %payment{paid} }));
}

sub correct_invoice {
    my $invoice = pick(grep { !$_->{order_id} && !@{ $_->{payments} } } reverse @invoices);
    if (chance(0.7)) {
        $invoice->{lines}[0]{qty} += between(1, 4);
        $invoice->{department} = choose('department');
        return post_invoice($invoice);
    }
    submit($side{ $invoice->{vc} }[1] => 'delete_invoice', fields($invoice));
    @invoices = grep { $_ != $invoice } @invoices;
    # Deleting a purchase leaves the costs stale until its goods are bought again.
    post_invoice({ %$invoice, id => undef, name => pick(@{ $names{vendor} }) })
        if $invoice->{vc} eq 'vendor';
}

sub save_order {
    my ($order) = @_;
    push @orders, $order unless $order->{id};
    $order->{ $order->{type} =~ /_order/ ? 'ordnumber' : 'quonumber' } //= 'O' . $serial++;
    my $form = submit(OE => 'save', fields($order), reqdate => date($today + between(3, 20)));
    $order->{id} = $form->{id};
    $order->{lines}[$_]{orderitems_id} = $form->{ 'orderitems_id_' . ($_ + 1) }
        for 0 .. $#{ $order->{lines} };
}

sub advance_order {
    my $order = pick(grep { !$_->{closed} } reverse @orders) or return;
    my @lines = @{ $order->{lines} };
    if (!sum0(map { $_->{ship} // 0 } @lines) && chance(0.25)) {
        $lines[0]{qty} += between(1, 5);
        return save_order($order) if chance(0.7);
        @orders = grep { $_ != $order } @orders;
        return submit(OE => 'delete', fields($order));
    }
    return if $order->{type} !~ /_order/;
    if (grep { $_->{ship} < $_->{qty} } @lines) {
        my @sent = map { +{ %$_, ship => min($_->{qty} - $_->{ship}, between(2, 40)) } } @lines;
        $lines[$_]{ship} += $sent[$_]{ship} for 0 .. $#lines;
        $order->{warehouse} = choose('warehouse') if chance(0.3);
        return submit(OE => 'save_inventory', fields({ %$order, lines => \@sent }),
            type => $order->{vc} eq 'customer' ? 'ship_order' : 'receive_order',
            shippingdate => date($today));
    }
    $order->{closed} = 1;
    save_order($order);
    post_invoice({ %$order, id => undef, type => 'invoice', transdate => date($today),
        order_id => $order->{id}, shipped => 1 });
}

sub journal_entry {
    my $amount = money(20 + rand 900);
    (   reference => 'G' . $serial++, description => 'Expenses', transdate => date($today),
        department => choose('department', 0.6), rowcount => 2,
        numbered({ accno => pick(5700, 5760, 5780, 5790), debit => $amount },
            { accno => pick(1060, 1065), credit => $amount }));
}

sub enter_batch {
    my %batch = (batch => 'gl', batchnumber => 'B' . $serial++, batchdescription => 'Receipts');
    # Deleting a batch would leave its entries' links to departments behind, so they have none.
    $batch{department} = '' if my $mistaken = chance(0.08);
    $batch{batchid} = submit(VR => 'post_transaction', journal_entry(), %batch)->{batchid}
        for 1 .. pick(1 .. 7);
    return submit(VR => 'delete_batch', %batch) if $mistaken;
    submit(VR => 'post_batch', %batch) if chance(0.7);
}

post_invoice(document('vendor', 'invoice', @goods[ 5 * $_ .. 5 * $_ + 4 ])) for 0 .. 21;
my @work = (
    (sub { post_invoice(document('customer', 'invoice')) }) x 16,
    (sub { post_invoice(document('vendor', 'invoice')) }) x 5,
    (sub { save_order(document('customer', pick(qw(sales_order sales_quotation)))) }) x 7,
    (sub { save_order(document('vendor', pick(qw(purchase_order request_quotation)))) }) x 3,
    (sub { submit(GL => 'post_transaction', journal_entry()) }) x 2,
    (\&pay) x 36, (\&advance_order) x 18, (\&correct_invoice) x 4, (\&enter_batch) x 3,
    (\&change_contact) x 2, (\&change_part) x 3);
for my $day (1 .. 350) {
    $today = $day;
    $work[ rand @work ]->() for 1 .. 5;
}
