"""A wholesaler in Tryton, through its client library. The server runs inside this process."""

import os
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

os.environ["TRYTOND_DATABASE__URI"] = "postgresql://"  # libpq's variables say the rest
os.environ["TRYTONPASSFILE"] = "password"

from proteus import Model, Wizard, config
from trytond import admin, commandline
from trytond.modules.account.tests import tools as books
from trytond.modules.account_invoice.tests.tools import set_fiscalyear_invoice_sequences
from trytond.modules.company.tests.tools import create_company, get_company

dice = random.Random(1)
database, today = os.environ["PGDATABASE"], datetime.now(UTC).date()


def favourite(items):
    return dice.choices(items, [1 / (rank + 2) for rank in range(len(items))])[0]


def some(items, share):
    return [item for item in items if dice.random() < share]


def price():
    return Decimal(dice.randint(150, 9000)) / 100


def call(model, method, *arguments):
    """One request to the server, which also runs the tasks that the request queues."""
    return getattr(Model.get(model)._proxy, method)(*arguments, client.context)


def find(model, *domain):
    return call(model, "search", list(domain), 0, None, [("id", "ASC")])


def one(model, **values):
    return call(model, "create", [values])[0]


def press(model, ids, *buttons):
    for button in buttons:
        call(model, button, ids)


Path("password").write_text("benchmark-only")
options = f"-d {database} -u sale purchase --activate-dependencies --email admin@example.com"
admin.run(commandline.get_parser_admin().parse_args(options.split()))
client = config.set_trytond(f"postgresql:///{database}")
client.skip_warning = True

create_company()
company = get_company()
span = (today - timedelta(days=180), today + timedelta(days=30))
year = set_fiscalyear_invoice_sequences(books.create_fiscalyear(company, span))
year.click("create_period")
books.create_chart(company)
accounts = books.get_accounts(company)
for number in range(30):
    parent = accounts[favourite(["expense", "revenue", "cash"])]
    values = {"name": f"Account {number}", "code": f"9{number:02}", "type": parent.type.id}
    one("account.account", parent=parent.id, **values)
taxes = [books.create_tax(Decimal(rate)) for rate in ("0.2", "0.05")]
for tax in taxes:
    tax.save()
(journal,) = find("account.journal", ("type", "=", "cash"))
cash = {"credit_account": accounts["cash"].id, "debit_account": accounts["cash"].id}
method = one("account.invoice.payment.method", name="Cash", journal=journal, **cash)

(storage,) = find("stock.location", ("code", "=", "STO"))
aisles = [one("stock.location", name=f"Aisle {n}", parent=storage) for n in range(5)]
shelves = [one("stock.location", name=f"Shelf {n}", parent=favourite(aisles)) for n in range(32)]
for shelf in shelves[:4]:
    call("stock.location", "write", [shelf], {"parent": dice.choice(aisles)})

parties = []
for number in range(60):
    contacts = [{"type": "email", "value": f"office{number}@example.com"}]
    contacts += some([{"type": "phone", "value": f"+1 202 555 01{number:02}"}], 0.6)
    party = one(
        "party.party",
        name=f"Partner {number}",
        addresses=[("create", [{"street": f"{number + 1} High Street", "city": "Town"}])],
        contact_mechanisms=[("create", contacts)],
    )
    parties.append((party, find("party.address", ("party", "=", party))[0]))
for contact in some(find("party.contact_mechanism", ("type", "=", "email")), 0.15):
    call("party.contact_mechanism", "write", [contact], {"value": f"new{contact}@example.com"})

(piece,), (kilogram,), (pound,), (gram,) = (
    find("product.uom", ("name", "=", name)) for name in ("Unit", "Kilogram", "Pound", "Gram")
)
ledger = {"account_expense": accounts["expense"].id, "account_revenue": accounts["revenue"].id}
category = one("product.category", name="Goods", accounting=True, **ledger)
products = []
for number in range(40):
    unit = favourite([piece, kilogram])
    template = one(
        "product.template",
        name=f"Article {number}",
        code=f"A{number:03}",
        type="goods",
        list_price=price(),
        account_category=category,
        salable=True,
        purchasable=True,
        products=[("create", [{"suffix_code": s} for s in [None, *some(["-S", "-M", "-L"], 0.5)]])],
        **dict.fromkeys(("default_uom", "sale_uom", "purchase_uom"), unit),
    )
    if number % 7 == 0:
        call("product.template", "write", [template], {"code": f"B{number:03}"})
    tax = favourite(taxes).id
    products += [(p, unit, tax) for p in find("product.product", ("template", "=", template))]
dice.shuffle(products)


def line():
    product, unit, tax = favourite(products)
    return {
        "product": product,
        "unit": unit if unit == piece else favourite([kilogram, pound, gram]),
        "quantity": 10 * favourite(range(1, 12)),
        "unit_price": price(),
        "taxes": [("add", some([tax], 0.9))],
    }


def place_orders(kind, count):
    """Most are confirmed. Some are reworked or called off first, and a few never get so far."""
    model, orders = f"{kind}.{kind}", []
    for number in range(count):
        party, address = favourite(parties)
        order = {
            "party": party,
            "invoice_address": address,
            f"{kind}_date": today - timedelta(days=2 * (count - number)),
            "invoice_method": favourite(["order", "shipment"]),
            "lines": [("create", [line() for _ in range(favourite(range(1, 5)))])],
        }
        orders.append(order | ({"shipment_address": address} if kind == "sale" else {}))
    ids = call(model, "create", orders)
    call(model, "delete", ids[5:7])
    press(model, some(find(model), 0.93), "quote")
    press(model, some(find(model), 0.18), "cancel")
    press(model, some(find(model, ("state", "=", "cancelled")), 0.6), "draft")
    drafts = find(model, ("state", "=", "draft"))
    for draft in drafts:
        first, *rest = find(f"{kind}.line", (kind, "=", draft))
        call(f"{kind}.line", "write", [first], {"quantity": 10 * dice.randint(1, 9)})
        call(f"{kind}.line", "delete", rest[:1])
    press(model, some(drafts, 0.6), "quote")
    press(model, some(find(model, ("state", "=", "quotation")), 0.93), "confirm")


def deliver_less(moves):
    for move in some(moves, 0.15):
        call("stock.move", "write", [move], {"quantity": 5})


place_orders("purchase", 40)
for order in some(find("purchase.purchase", ("state", "=", "processing")), 0.8):
    purchase = Model.get("purchase.purchase")(order)
    moves = [move.id for move in purchase.moves]
    deliver_less(moves)
    arrival = {"supplier": purchase.party.id, "warehouse": purchase.warehouse.id}
    arrival["warehouse_input"] = purchase.warehouse.input_location.id
    arrival["warehouse_storage"] = storage
    one("stock.shipment.in", incoming_moves=[("add", moves)], **arrival)
press("stock.shipment.in", find("stock.shipment.in"), "receive")
press("stock.shipment.in", some(find("stock.shipment.in"), 0.85), "do")

place_orders("sale", 60)
leaving = some(find("stock.shipment.out"), 0.75)
shipments = [f"stock.shipment.out,{shipment}" for shipment in leaving]
deliver_less(find("stock.move", ("shipment", "in", shipments), ("from_location", "=", storage)))
press("stock.shipment.out", leaving, "assign_force", "pick", "pack", "do")
press("stock.shipment.out", find("stock.shipment.out", ("state", "=", "waiting"))[:3], "cancel")

INVOICE = "account.invoice"
press(INVOICE, some(find(INVOICE), 0.05), "cancel")
issued = some(find(INVOICE, ("state", "=", "draft")), 0.85)
for rank, invoice in enumerate(issued):
    day = today - timedelta(days=len(issued) - rank)  # Tryton numbers invoices in order of date
    call(INVOICE, "write", [invoice], {"invoice_date": day, "reference": f"R-{invoice}"})
press(INVOICE, some(issued, 0.2), "validate_invoice")
press(INVOICE, issued[:-4], "post")
posted = Model.get(INVOICE).find([("state", "=", "posted")], order=[("id", "ASC")])
for invoice in some(posted, 0.7):
    payment = Wizard("account.invoice.pay", [invoice])
    payment.form.payment_method = Model.get("account.invoice.payment.method")(method)
    payment.form.date = min(today, invoice.invoice_date + timedelta(days=dice.randint(0, 9)))
    payment.execute("choice")
credit = Wizard("account.invoice.credit", [i for i in posted if i.type == "in"][:3])
credit.form.with_refund = False
credit.execute("credit")
notes = [note.id for note in credit.actions[0]]
call(INVOICE, "write", notes, {"invoice_date": today})
press(INVOICE, notes, "post")
