"""Fills Stoq through its domain classes: three bicycle shops with a workshop, for two months."""

import gettext
import io
import os
import random
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from unittest.mock import MagicMock

import psycopg2
import time_machine
from storm.expr import compile as compiler

dice = random.Random(1)
scratch = tempfile.TemporaryDirectory()
tempfile.tempdir = scratch.name
os.environ |= {"HOME": scratch.name, "LC_ALL": "C.UTF-8", "TZ": "UTC"}
gettext.bind_textdomain_codeset = lambda *_: None  # Python 3.11 dropped it
for absent in (  # no window is opened, and nothing is printed
    *("gi", "gi.repository", "kiwi.ui.objectlist", "kiwi.utils", "stoqlib.gui.base.dialogs"),
    *("stoqlib.gui.editors.baseeditor", "stoqlib.gui.editors.productioneditor"),
    *("stoqlib.reporting.boleto", "stoqlib.reporting.booklet"),
):
    sys.modules[absent] = MagicMock()

import stoqlib.lib.kiwilibrary  # noqa: E402, F401
from kiwi.component import provide_utility  # noqa: E402
from stoq.lib.applist import ApplicationDescriptions  # noqa: E402
from stoqdrivers.enum import TaxType  # noqa: E402
from stoqlib.database import admin, expr  # noqa: E402
from stoqlib.database.runtime import StoqlibStore  # noqa: E402
from stoqlib.database.settings import db_settings  # noqa: E402
from stoqlib.domain import person as people  # noqa: E402
from stoqlib.domain import product as goods  # noqa: E402
from stoqlib.domain import taxes  # noqa: E402
from stoqlib.domain.commission import CommissionSource  # noqa: E402
from stoqlib.domain.inventory import Inventory  # noqa: E402
from stoqlib.domain.loan import Loan  # noqa: E402
from stoqlib.domain.payment import card  # noqa: E402
from stoqlib.domain.payment.group import PaymentGroup  # noqa: E402
from stoqlib.domain.payment.method import PaymentMethod  # noqa: E402
from stoqlib.domain.payment.payment import Payment, PaymentChangeHistory  # noqa: E402
from stoqlib.domain.production import ProductionOrder, ProductionProducedItem  # noqa: E402
from stoqlib.domain.purchase import PurchaseOrder  # noqa: E402
from stoqlib.domain.receiving import ReceivingInvoice, ReceivingOrder  # noqa: E402
from stoqlib.domain.sale import Sale, SaleToken  # noqa: E402
from stoqlib.domain.sellable import Sellable, SellableCategory, SellableTaxConstant  # noqa: E402
from stoqlib.domain.service import Service  # noqa: E402
from stoqlib.domain.station import BranchStation  # noqa: E402
from stoqlib.domain.stockdecrease import StockDecrease  # noqa: E402
from stoqlib.domain.till import Till  # noqa: E402
from stoqlib.domain.transfer import TransferOrder  # noqa: E402
from stoqlib.domain.workorder import WorkOrder  # noqa: E402
from stoqlib.gui.slaves.productionslave import _TemporaryMaterial  # noqa: E402
from stoqlib.lib.interfaces import IApplicationDescriptions  # noqa: E402
from stoqlib.lib.parameters import sysparam  # noqa: E402

DAYS = 60
RANGES = {  # the lowest and the highest cost
    "Tyre": (30, 140),
    "Brake pad": (8, 45),
    "Chain": (25, 110),
    "Lamp": (15, 90),
    "Saddle": (40, 220),
    "Helmet": (60, 300),
    "Rim": (50, 180),
    "Hub": (35, 160),
}
CLOTHES = ("Jersey", "Shorts", "Gloves", "Rain jacket", "Socks", "Cap")
REPAIRS = ("Puncture repair", "Gear tuning", "Wheel truing", "Full service")
FAULTS = ("Skips under load.", "Creaks on climbs.", "Rear wheel wobbles.", "Brakes rub.")
REASONS = ("Changed their mind.", "Wrong size.", "Entered twice.", "Damaged.", "Asked by phone.")

shops, clients, suppliers, parts, garments, assemblies, services = [], [], [], [], [], [], []
agenda = {}  # what is still to do, by day
numbers = iter(range(1001, 100_000))
today = 0


def chance(share):
    return dice.random() < share


def skewed(items):
    return items[int(len(items) * dice.random() ** 1.8)]


def several(items, most):
    return list(dict.fromkeys(skewed(items) for _ in range(dice.randint(1, most))))


def money(low, high):
    return Decimal(dice.randint(int(low * 100), int(high * 100))) / 100


def now():
    return datetime.now(UTC).replace(tzinfo=None)


def fortnights(count):
    return [now() + timedelta(days=14 * (n + 1)) for n in range(count)]


def save():
    store.flush()
    clock.shift(timedelta(seconds=dice.uniform(20, 300)))


def later(days, action, *arguments):
    agenda.setdefault(today + max(1, days), []).append((action, arguments))


@compiler.when(expr.TransactionTimestamp, expr.StatementTimestamp)
def server_time(*_):
    """Where the application asks the server for the time, it gets the filler's."""
    return f"'{now()}'::timestamp"


def run_script(path, **_):
    """The application would start psql for this."""
    script, copies, rows = Path(path).read_text().partition("FROM stdin;\n")
    connection = psycopg2.connect()
    with connection, connection.cursor() as cursor:
        if copies:
            cursor.copy_expert(script + copies, io.StringIO(rows))
        else:
            cursor.execute(script.replace("id serial", "id bigserial"))
    connection.close()
    return 0


def method(name):
    return PaymentMethod.get_by_name(store, name)


def party(name, company=False):
    person = people.Person(store=store, name=name, email=f"{name}@example.com")
    (people.Company if company else people.Individual)(store=store, person=person)
    return person


class Shop:
    def __init__(self, branch, number):
        self.branch, self.till = branch, None
        branch.acronym, branch.crt = f"S{number}", 3
        self.station = BranchStation.create(store, branch=branch, name=f"counter{number}")
        self.staff = [self.hire(f"user{number}{n}") for n in range(3)]
        for n in range(8):
            SaleToken(store=store, branch=branch, code=f"{number}{n}", name=f"Basket {number}{n}")

    def hire(self, name):
        person = party(name)
        people.Employee(store=store, person=person, role=chief.person.employee.role)
        people.SalesPerson(store=store, person=person)
        user = people.LoginUser(
            store=store, person=person, username=name, password=name, profile=chief.profile
        )
        user.add_access_to(self.branch)
        return user

    @property
    def user(self):
        return skewed(self.staff)

    def new(self, kind, **fields):
        return kind(store=store, branch=self.branch, station=self.station, **fields)

    def stock(self, sellable):
        storable = sellable.product_storable
        return int(storable.get_balance_for_branch(self.branch)) if storable else 99

    def basket(self, most, choice=None):
        """Things on the shelf, and how many of each."""
        wanted = [(s, skewed((1, 1, 2, 2, 3, 4, 6))) for s in several(choice or shelf, most)]
        return [(s, Decimal(count)) for s, count in wanted if self.stock(s) >= count]


def tax_class(kind, **rates):
    name = f"{kind.upper()} {next(numbers)}"
    template = taxes.ProductTaxTemplate(store=store, name=name, tax_type=kind)
    rates = {key: Decimal(v) if isinstance(v, str) else v for key, v in rates.items()}
    return template.type_map[kind](store=store, product_tax_template=template, **rates)


def new_sellable(name, category, cost):
    sellable = Sellable(store=store, category=category, cost=cost, description=name)
    sellable.code = str(next(numbers) * 10)  # its sizes take the codes that follow
    sellable.tax_constant = dice.choice(tax_constants)
    return sellable


def new_product(name, category, cost, **fields):
    product = goods.Product(store=store, sellable=new_sellable(name, category, cost), **fields)
    product.brand, product.weight = f"Brand {dice.randint(1, 9)}", money(0.1, 2)
    product.ncm = f"8714{dice.randint(91, 99)}00"
    product.set_icms_template(dice.choice(tax_classes["icms"]))
    product.set_ipi_template(dice.choice(tax_classes["ipi"]))
    pis, cofins = dice.choice(tax_classes["social"])
    product.set_pis_template(pis)
    product.set_cofins_template(cofins)
    if not product.is_grid:
        goods.Storable(store=store, product=product, minimum_quantity=dice.randint(2, 8))
    if not product.is_composed:
        goods.ProductSupplierInfo(
            store=store,
            product=product,
            supplier=dice.choice(suppliers),
            is_main_supplier=True,
            base_cost=money(cost * 9 / 10, cost),
            lead_time=dice.randint(2, 12),
        )
    return product


def new_category(name):
    category = SellableCategory(
        store=store, description=name, suggested_markup=dice.randrange(40, 95, 5)
    )
    CommissionSource(
        store=store, category=category, direct_value=money(3, 6), installments_value=money(1, 3)
    )
    return category


def build_catalogue():
    for name, (low, high) in RANGES.items():
        category = new_category(name)
        for n in range(1, 9):
            parts.append(new_product(f"{name} {n}", category, money(low, high)).sellable)
    dice.shuffle(parts)
    for sellable in dice.sample(parts, 6):
        CommissionSource(store=store, sellable=sellable, direct_value=8, installments_value=5)
    group = goods.GridGroup(store=store, description="Clothing")
    size = goods.GridAttribute(store=store, description="Size", group=group)
    options = [
        goods.GridOption(store=store, attribute=size, description=name, option_order=n)
        for n, name in enumerate(("S", "M", "L", "XL"))
    ]
    category = new_category("Clothing")
    for name in CLOTHES:
        garment = new_product(name, category, money(12, 120), is_grid=True, manage_stock=False)
        goods.ProductAttribute(store=store, product=garment, attribute=size)
        for option in options:
            garment.add_grid_child([option])
        garments.append(garment)
    category = new_category("Built here")
    for n in range(1, 11):
        product = new_product(f"Wheel set {n}", category, money(200, 500), is_composed=True)
        for part in dice.sample(parts, dice.randint(2, 4)):
            goods.ProductComponent(
                store=store, product=product, component=part.product, quantity=dice.randint(1, 3)
            )
        product.update_production_cost()
        product.sellable.markup = dice.randrange(30, 60, 5)
        if n % 2:
            test = goods.ProductQualityTest(
                store=store, product=product, test_type="decimal", description="Runout in mm"
            )
            test.set_range_value(Decimal(0), money(0.6, 0.9))
            goods.ProductQualityTest(store=store, product=product, description="Holds air")
        assemblies.append(product.sellable)
    category = new_category("Workshop")
    for name in REPAIRS:
        sellable = new_sellable(name, category, money(15, 90))
        Service(store=store, sellable=sellable)
        services.append(sellable)


def set_card_costs():
    for provider in providers:
        for kind, first, last in (
            ("debit", 1, 1),
            ("credit", 1, 1),
            ("credit-inst-store", 2, 3),
            ("credit-inst-store", 4, 6),
        ):
            card.CardOperationCost(
                store=store,
                device=reader,
                provider=provider,
                card_type=kind,
                installment_start=first,
                installment_end=last,
                fee=money(1, 2 + last / 2),
                fare=money(0.1, 0.6),
            )


def new_client():
    client = people.Client(store=store, person=party(f"client{len(clients) + 1}"))
    clients.append(client)
    if chance(0.7):
        note_salary(shops[0], client)


def note_salary(shop, client=None):
    client = client or skewed(clients)
    before, client.salary = client.salary, Decimal(dice.randrange(1500, 14000, 50))
    people.ClientSalaryHistory.add(store, before, client, shop.user)


def reprice(_shop):
    if chance(0.25):
        garment = dice.choice(garments)
        garment.sellable.cost += money(0.5, 3)
        garment.sellable.price += money(1, 6)
        garment.update_children_info()
    else:
        part = dice.choice(parts)
        part.cost += money(0.2, 4)
        if chance(0.6):
            part.price = part.price + money(0.5, 8)


def restock(shop):
    """Orders what runs lowest, from one supplier."""
    supplier = dice.choice(suppliers)
    lowest = sorted((s for s in bought if s.product.is_supplied_by(supplier)), key=shop.stock)
    order = shop.new(
        PurchaseOrder,
        supplier=supplier,
        responsible=shop.user,
        group=PaymentGroup(store=store),
        status=PurchaseOrder.ORDER_PENDING,
        expected_receival_date=now() + timedelta(days=dice.randint(3, 9)),
    )
    items = [
        order.add_item(s, Decimal(dice.randint(5, 24)), cost=money(s.cost * 9 / 10, s.cost + 2))
        for s in lowest[: dice.randint(2, 6)]
    ]
    save()
    if len(items) > 2 and chance(0.15):
        order.remove_item(items.pop())
    if chance(0.05):
        return
    if chance(0.2):
        order.discount_value = money(5, 40)
    elif chance(0.15):
        order.surcharge_value = money(5, 25)
    total = order.purchase_subtotal - order.discount_value + order.surcharge_value
    bills = method("bill").create_payments(
        shop.branch,
        shop.station,
        Payment.TYPE_OUT,
        order.group,
        total,
        fortnights(dice.randint(1, 3)),
    )
    order.confirm(shop.user)
    for bill in bills:
        expect(shop, bill)
    if chance(0.06):
        later(2, order.cancel)
    else:
        later(dice.randint(2, 9), receive, shop, order)


def receive(shop, order):
    user = shop.user
    invoice = shop.new(
        ReceivingInvoice,
        supplier=order.supplier,
        responsible=user,
        invoice_number=next(numbers),
        freight_type=dice.choice(("fob-payment", "fob-installments", "cif-invoice")),
        freight_total=money(10, 70) if chance(0.6) else 0,
        discount_value=money(2, 20) if chance(0.2) else 0,
        surcharge_value=money(2, 15) if chance(0.1) else 0,
        secure_value=money(3, 12) if chance(0.2) else 0,
        expense_value=money(1, 9) if chance(0.15) else 0,
        icms_total=money(20, 300),
        icms_st_total=money(5, 50) if chance(0.2) else 0,
        ipi_total=money(5, 80) if chance(0.4) else 0,
    )
    receipt = shop.new(ReceivingOrder, responsible=user)
    receipt.add_purchase(order)
    invoice.add_receiving(receipt)
    for n, item in enumerate(ordered(order.get_pending_items())):
        due = int(item.get_pending_quantity())
        if n == 0 or chance(0.92):
            receipt.add_purchase_item(item, Decimal(dice.randint(1, due) if chance(0.12) else due))
    receipt.confirm(user)
    if not order.can_close() and chance(0.8):
        later(dice.randint(3, 14), receive, shop, order)
    if chance(0.12):
        later(2, send_back, shop, receipt)


def ordered(rows):
    """Keys are random, so rows are taken in the order they were made in."""
    return sorted(rows, key=lambda row: row.te_id)


def send_back(shop, receipt):
    if any(shop.stock(item.sellable) < item.quantity for item in receipt.get_items()):
        return
    user = shop.user
    parcel = StockDecrease.create_for_receiving_order(receipt, shop.branch, shop.station, user)
    parcel.reason = "Faulty lot."
    parcel.confirm(user)


def expect(shop, payment):
    if chance(0.93):
        later((payment.due_date - now()).days + dice.randint(-4, 9), settle, shop, payment)


def settle(shop, payment):
    if not payment.is_pending():
        return
    if chance(0.06):
        due = payment.due_date + timedelta(days=dice.randint(7, 20))
        PaymentChangeHistory(
            store=store,
            payment=payment,
            change_reason=dice.choice(REASONS),
            last_due_date=payment.due_date,
            new_due_date=due,
        )
        payment.change_due_date(due)
        expect(shop, payment)
        return
    if not payment.is_of_method("card") and payment.value > 20:
        if payment.due_date < now() and chance(0.6):
            payment.interest = money(0.5, 9)
        elif chance(0.2):
            payment.discount = money(0.5, 6)
    payment.pay()
    if payment.is_of_method("check") and chance(0.15):
        later(2, bounce, shop, payment)


def bounce(shop, payment):
    if payment.is_paid():
        payment.set_not_paid(
            PaymentChangeHistory(store=store, payment=payment, change_reason="Bounced.")
        )
        if chance(0.6):
            later(dice.randint(3, 12), settle, shop, payment)


def sell(shop):
    basket = shop.basket(5)
    if not basket:
        return
    user = shop.user
    sale = shop.new(
        Sale,
        salesperson=user.person.sales_person,
        group=PaymentGroup(store=store),
        client=skewed(clients) if chance(0.7) else None,
        status=Sale.STATUS_QUOTE,
    )
    if chance(0.12):
        basket.append((dice.choice(services), Decimal(1)))
        sale.service_invoice_number = next(numbers)
    items = [
        sale.add_sellable(s, count, money(s.price * 9 / 10, s.price) if chance(0.15) else None)
        for s, count in basket
    ]
    save()
    if len(items) > 1 and chance(0.1):
        sale.remove_item(items.pop(0), user)
    if sale.client and chance(0.2):
        if chance(0.6):
            items[0].reserve(user, Decimal(dice.randint(1, int(items[0].quantity))))
        free = ordered(store.find(SaleToken, branch=shop.branch, status="available"))
        if free:
            dice.choice(free).open_token(sale)
        if chance(0.9):
            later(dice.randint(1, 8), check_out if chance(0.8) else call_off, shop, sale)
    else:
        check_out(shop, sale)


def check_out(shop, sale):
    if any(shop.stock(i.sellable) < i.quantity - i.quantity_decreased for i in sale.get_items()):
        call_off(shop, sale)
        return
    user = shop.user
    sale.order(user)
    sale.coupon_id = next(numbers)  # the receipt printer's
    if chance(0.2):
        sale.discount_percentage = dice.choice((2, 3, 5, 10))
    elif chance(0.08):
        sale.surcharge_value = money(2, 12)
    total = round(sale.get_total_sale_amount(), 2)
    name = dice.choice(("money", "money", "card", "card", *("bill", "check") * bool(sale.client)))
    count = 1 if name == "money" or total < 200 else dice.choice((1, 1, 2, 3, 4))
    due = [now()] if name == "money" else fortnights(count)
    payments = method(name).create_payments(
        shop.branch, shop.station, Payment.TYPE_IN, sale.group, total, due
    )
    if name == "card":
        provider = skewed(providers)
        kind = "credit-inst-store" if count > 1 else dice.choice(("credit", "debit"))
        for payment in payments:
            payment.card_data.update_card_data(reader, provider, kind, count)
    sale.confirm(user, shop.till)
    for payment in payments:
        if payment.is_pending():
            expect(shop, payment)
    if chance(0.04):
        later(1, call_off, shop, sale)
    elif chance(0.15) and not sale.service_invoice_number:  # it fails to return those
        later(dice.randint(1, 15), take_back, shop, sale)


def call_off(shop, sale):
    sale.cancel(shop.user, dice.choice(REASONS))


def take_back(shop, sale):
    user = shop.user
    returned = sale.create_sale_return_adapter(shop.branch, user, shop.station)
    returned.reason = dice.choice(REASONS)
    items = ordered(returned.returned_items)
    save()
    if chance(0.6):
        for item in items[1:]:
            if chance(0.7):
                returned.remove_item(item)
    returned.return_(user)
    if chance(0.12):
        later(1, undo_return, shop, returned)
    else:
        for refund in ordered(sale.payments):
            if refund.is_outpayment():
                later(dice.randint(1, 3), settle, shop, refund)


def undo_return(shop, returned):
    if all(shop.stock(item.sellable) >= item.quantity for item in returned.returned_items):
        returned.undo(shop.user, dice.choice(REASONS))


def transfer(shop):
    basket, other = shop.basket(4), dice.choice([s for s in shops if s is not shop])
    if not basket:
        return
    user = shop.user
    order = shop.new(
        TransferOrder, destination_branch=other.branch, source_responsible=user.person.employee
    )
    for sellable, count in basket:
        order.add_sellable(sellable, None, count)
    order.send(user)
    if chance(0.1):
        later(1, order.cancel, user, user.person.employee, dice.choice(REASONS), shop.branch)
    else:
        user = other.user
        later(dice.randint(1, 5), order.receive, user, user.person.employee)


def write_off(shop):
    if basket := shop.basket(2):
        user = shop.user
        loss = shop.new(
            StockDecrease,
            responsible=user,
            removed_by=user.person.employee,
            reason=dice.choice(("Damaged.", "Shop display.", "Missing.")),
            cfop=sysparam.get_object(store, "DEFAULT_STOCK_DECREASE_CFOP"),
        )
        for sellable, count in basket:
            loss.add_sellable(sellable, quantity=count)
        loss.confirm(user)


def lend(shop):
    if basket := shop.basket(3):
        user = shop.user
        loan = shop.new(Loan, responsible=user, client=skewed(clients))
        for sellable, count in basket:
            loan.add_sellable(sellable, count)
        loan.sync_stock(user)
        loan.confirm()
        later(dice.randint(2, 12), bring_back, shop, loan)


def bring_back(shop, loan):
    for item in ordered(loan.get_items()):
        out = int(item.get_remaining_quantity())
        item.return_quantity += out if chance(0.75) else dice.randint(0, out)
    loan.sync_stock(shop.user)
    if loan.can_close():
        loan.close()
    elif chance(0.7):
        later(dice.randint(2, 12), bring_back, shop, loan)


def book_repair(shop):
    job = shop.new(
        WorkOrder,
        client=skewed(clients),
        description=f"Bicycle {next(numbers)}",
        defect_reported=dice.choice(FAULTS),
        estimated_hours=money(0.5, 4),
    )
    job.add_sellable(dice.choice(services))
    for sellable, count in shop.basket(3, parts):
        job.add_sellable(sellable, quantity=count)
    later(1, repair, shop, job)


def repair(shop, job):
    """One step of the job."""
    user, reason = shop.user, dice.choice(FAULTS)
    if job.can_cancel() and chance(0.04):
        job.cancel(user, dice.choice(REASONS))
        return
    if job.can_undo_rejection():
        job.undo_rejection(user, "Put right.")
    elif job.can_reject() and chance(0.1):
        job.reject(user, reason)
    elif job.can_approve():
        job.approve(user)
    elif job.can_work(shop.branch):
        job.work(shop.branch, user)
    elif job.can_finish(shop.branch):
        for item in ordered(job.order_items):
            count = min(item.quantity - item.quantity_decreased, shop.stock(item.sellable))
            if count and item.sellable.product:
                item.reserve(user, Decimal(count))
        if job.is_items_totally_reserved():
            job.finish(shop.branch, user)
        else:
            job.pause(user, "Waiting for parts.")
    elif job.can_inform_client() and chance(0.7):
        job.inform_client(user)
    elif chance(0.1):
        job.reopen(user, reason)
    else:
        job.close(shop.branch, user)
        return
    if chance(0.6 if job.is_rejected else 0.96):
        later(dice.randint(1, 3), repair, shop, job)


def plan_assembly(shop):
    choice = [
        sellable
        for sellable in assemblies
        if all(shop.stock(c.component.sellable) >= 6 for c in sellable.product.get_components())
    ]
    order = shop.new(
        ProductionOrder, description=f"Build {next(numbers)}", responsible=shop.user.person.employee
    )
    materials = {}
    for sellable in several(choice or assemblies, 2):
        item = order.add_item(sellable, Decimal(dice.randint(1, 3)))
        for used in ordered(item.get_components()):
            if used.component not in materials:
                materials[used.component] = _TemporaryMaterial(order, used.component, store)
            materials[used.component].add_quantity(used.quantity * item.quantity)
    for material in materials.values():
        material.create()
    later(dice.randint(1, 3), start_assembly, shop, order)


def start_assembly(shop, order):
    if all(shop.stock(m.product.sellable) >= m.needed for m in order.get_material_items()):
        order.start_production(shop.user)
        later(1, assemble, shop, order)
    elif chance(0.15):
        order.cancel()
    else:
        later(4, start_assembly, shop, order)


def assemble(shop, order):
    user = shop.user
    for item in ordered(order.get_items()):
        left = int(item.quantity - item.produced - item.lost)
        if left and chance(0.15):
            item.add_lost(user, Decimal(1))
        elif left:
            count = dice.randint(1, left)
            last = ProductionProducedItem.get_last_serial_number(item.product, store)
            item.produce(user, Decimal(count), list(range(last + 1, last + 1 + count)))
    for piece in ordered(order.produced_items):
        for test in ordered(piece.product.quality_tests):
            if not piece.test_passed and chance(0.9):
                reading = money(0.05, 1.1) if test.test_type == "decimal" else chance(0.85)
                piece.set_test_result_value(test, reading, user)
    if order.can_finalize() and chance(0.88):
        later(dice.randint(1, 3), assemble, shop, order)


def count_stock(shop):
    user, category = shop.user, dice.choice(parts).category
    inventory = Inventory.create_inventory(
        store, shop.branch, shop.station, user, Sellable.category_id == category.id
    )
    if chance(0.1):
        inventory.cancel()
        return
    inventory.invoice_number = next(numbers)
    for item in sorted(inventory.get_items(), key=lambda item: item.get_code()):
        item.counted_quantity = max(0, item.recorded_quantity + skewed((0, 0, -1, 1, -2)))
        if item.difference and chance(0.85):
            item.actual_quantity = item.counted_quantity + chance(0.15)  # one may turn up
            item.reason = "Counted twice."
            item.cfop_data = sysparam.get_object(store, "DEFAULT_STOCK_DECREASE_CFOP")
            item.adjust(user, inventory.invoice_number)
    inventory.close()


def close_till(shop):
    till = shop.till
    if (balance := till.get_balance()) > 900 and chance(0.8):
        till.add_debit_entry(Decimal(int(balance) - dice.randint(150, 600)), "Taken to the bank")
    elif chance(0.2):
        till.add_credit_entry(Decimal(dice.randrange(20, 120, 10)), "Coins for change")
    till.get_day_summary()
    till.close_till(shop.user)


clock = time_machine.travel(datetime(2024, 3, 1, 8, tzinfo=UTC)).start()
db_settings.execute_sql = run_script
db_settings.clean_database = lambda *_, **__: None  # it is new
provide_utility(IApplicationDescriptions, ApplicationDescriptions())
admin.initialize_system(password="benchmark")
store = StoqlibStore()
sysparam.set_bool(store, "ONLINE_SERVICES", False)
sysparam.set_bool(store, "UPDATE_PRODUCT_COST_ON_COMPONENT_UPDATE", True)
sysparam.set_decimal(store, "CREDIT_LIMIT_SALARY_PERCENT", Decimal(30))
chief = admin.get_admin_user(store)
shops.append(Shop(admin.create_main_branch(store, "shop1"), 1))
for number in (2, 3):
    shops.append(Shop(people.Branch(store=store, person=party(f"shop{number}", True)), number))
suppliers += [people.Supplier(store=store, person=party(f"supplier{n}", True)) for n in range(1, 8)]
providers = ordered(store.find(card.CreditProvider))
reader = store.find(card.CardPaymentDevice).one()
tax_constants = [
    SellableTaxConstant(
        store=store, description=f"{rate}%", tax_type=int(TaxType.CUSTOM), tax_value=rate
    )
    for rate in (7, 12, 18)
]
tax_classes = {
    "icms": [
        tax_class("icms", cst=0, p_icms="18", p_fcp="2"),
        tax_class("icms", cst=0, p_icms="12", bc_include_ipi=False),
        tax_class("icms", cst=10, p_icms="12", p_mva_st="45", p_icms_st="18", p_fcp_st="2"),
        tax_class("icms", cst=10, p_icms="7", p_mva_st="30", p_icms_st="17", p_red_bc_st="10"),
        tax_class("icms", cst=20, p_icms="18", p_red_bc="33.33"),
    ],
    "ipi": [
        *(tax_class("ipi", cst=50, p_ipi=rate) for rate in ("5", "10", "6.5")),
        tax_class("ipi", cst=53),
    ],
    "social": [
        (tax_class("pis", cst=cst, p_pis=pis), tax_class("cofins", cst=cst, p_cofins=cofins))
        for cst, pis, cofins in ((1, "0.65", "3"), (1, "1.65", "7.6"), (2, "2.3", "10.8"))
    ],
}
set_card_costs()
build_catalogue()
bought = parts + [child.sellable for g in garments for child in ordered(g.children)]
shelf = bought + assemblies
dice.shuffle(shelf)
for shop in shops:
    for sellable in shelf:
        if chance(0.85):
            count, cost = dice.randint(3, 20), money(sellable.cost * 9 / 10, sellable.cost)
            sellable.product_storable.register_initial_stock(count, shop.branch, cost, chief)
for _ in range(40):
    new_client()
store.commit()

CHORES = {
    sell: 46,
    restock: 9,
    book_repair: 8,
    note_salary: 4,
    transfer: 5,
    plan_assembly: 5,
    reprice: 4,
    lend: 3,
    write_off: 2,
    count_stock: 2,
}
for today in range(DAYS):
    clock.move_to(datetime(2024, 3, 4, 8, tzinfo=UTC) + timedelta(days=today))
    for shop in shops:
        shop.till = shop.new(Till)
        shop.till.open_till(shop.user)
    new_client()
    save()
    tasks = agenda.pop(today, [])
    for chore in dice.choices(list(CHORES), list(CHORES.values()), k=dice.randint(9, 17)):
        tasks.insert(dice.randint(0, len(tasks)), (chore, (skewed(shops),)))
    for action, arguments in tasks:
        action(*arguments)
        save()
    if today < DAYS - 1:
        for shop in shops:
            close_till(shop)
    store.commit()  # once a day, since a commit reloads every object in memory
store.close()
