"""Fills Rattail through its handlers and models: a grocery with a repair desk, for five months."""

import gc
import os
import random
import tempfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import time_machine
from alembic import command
from alembic.config import Config
from openpyxl import Workbook
from rattail.config import make_config

dice = random.Random(1)
gc.set_threshold(100_000)  # the mapper makes many short-lived objects
scratch = tempfile.TemporaryDirectory()
settings = Path(scratch.name) / "rattail.conf"
settings.write_text(f"""
[rattail]
timezone.default = UTC
store = 001
batch.files = {scratch.name}
customers.key_field = id
tender.cash = CA
[rattail.db]
default.url = postgresql:///{os.environ["PGDATABASE"]}
[rattail.mail]
send_emails = false
[rattail.custorders]
allow_item_discounts = true
[alembic]
script_location = rattail.db:alembic
version_locations = rattail.db:alembic/versions
path_separator = space
""")
os.environ["PGOPTIONS"] = "-c synchronous_commit=off"

if not os.fork():  # the migrations switch on the optional history tables for their whole process
    command.upgrade(Config(settings), "heads")
    os._exit(0)
if os.wait()[1]:
    raise SystemExit("the migrations failed")

config = make_config(str(settings), usedb=False)
app = config.get_app()
model, enum, session = app.model, app.enum, app.make_session()
people, clientele = app.get_people_handler(), app.get_clientele_handler()
employment, repairs = app.get_employment_handler(), app.get_workorder_handler()
orders = app.get_custorder_handler()
till, buying, ordering, counting, cataloguing = (
    app.get_batch_handler(key, default=f"rattail.batch.{handler}")
    for key, handler in (
        ("pos", "pos:POSBatchHandler"),
        ("purchase", "purchase:PurchaseBatchHandler"),
        ("custorder", "custorder:CustomerOrderBatchHandler"),
        ("inventory", "inventory:InventoryBatchHandler"),
        ("vendor_catalog", "vendorcatalog:VendorCatalogHandler"),
    )
)

FIRST_DAY, DAYS = date(2025, 2, 3), 150
DEPARTMENTS = {  # the code of its tax, and its goods
    "Grocery": ("FOOD", ("Pasta", "Olive oil", "Beans", "Oats", "Crackers", "Honey")),
    "Produce": (None, ("Apples", "Carrots", "Onions", "Kale", "Lemons")),
    "Dairy": ("FOOD", ("Milk", "Yogurt", "Butter", "Cheddar")),
    "Bulk": (None, ("Rice", "Lentils", "Almonds", "Coffee")),
    "Household": ("STATE", ("Soap", "Sponges", "Candles", "Foil")),
    "Beer and wine": ("DRINK", ("Lager", "Cider", "Red wine")),
}
SIZES = ("8 oz", "12 oz", "16 oz", "32 oz", "1 ct", "6 ct")
KINDS = ("plain", "organic", "local", "value", "premium")
REPAIR_STEPS = {  # what may come after each status
    enum.WORKORDER_STATUS_SUBMITTED: (repairs.receive,) * 9 + (repairs.cancel,),
    enum.WORKORDER_STATUS_RECEIVED: (repairs.await_estimate, repairs.work_on_it),
    enum.WORKORDER_STATUS_PENDING_ESTIMATE: (repairs.work_on_it,) * 3 + (repairs.cancel,),
    enum.WORKORDER_STATUS_WAITING_FOR_PARTS: (repairs.work_on_it,),
    enum.WORKORDER_STATUS_WORKING_ON_IT: (repairs.release,) * 3 + (repairs.await_parts,),
    enum.WORKORDER_STATUS_RELEASED: (repairs.deliver,),
}

numbers = iter(range(1, 100_000))
products, customers, staff, leavers = [], [], [], []  # the busiest come first
drafts, purchases, deliveries, order_items, jobs = [], [], [], [], []
unknown_people, unknown_goods = [], []


def chance(share):
    return dice.random() < share


def skewed(items):
    return items[int(len(items) * dice.random() ** 2)]


def money(low, high):
    return Decimal(f"{dice.uniform(float(low), float(high)):.2f}")


def add(record):
    session.add(record)
    session.flush()
    return record


def save(*changed):
    """Ends a request: the next one reads these records as they were stored."""
    session.commit()
    for record in changed:
        session.expire(record)
    clock.shift(timedelta(seconds=dice.uniform(2, 40)))


def clerk():
    user = skewed(staff)
    session.set_continuum_user(user)
    return user


def barcode():
    return app.make_gpc(f"4{dice.randrange(10**10):010}", calc_check_digit="upc")


def phone_number():
    return f"{dice.randint(201, 989)}55501{dice.randrange(100):02}"


def new_person(label):
    number = next(numbers)
    person = add(people.make_person(first_name=label, last_name=str(number)))
    for _ in range(dice.choice((0, 1, 1, 1, 2, 3))):
        people.add_phone(person, phone_number(), type=dice.choice(("Home", "Mobile", "Work")))
    for box in range(dice.choice((0, 1, 1, 2))):
        people.add_email(person, f"person{number}.{box}@example.com", preferred=chance(0.4))
    for _ in range(dice.choice((0, 1, 1, 1, 2))):
        people.add_address(person, street=f"Street {next(numbers)}", city="Town 1")
    return person


def sign_up(person=None):
    customer = clientele.ensure_customer(person or new_person("Customer"))
    customer.id = f"C{next(numbers):05}"
    if chance(0.3):
        customer.add_phone_number(app.format_phone_number(phone_number()), type="Work")
        customer.add_email_address(f"account.{customer.id}@example.com", type="Work")
        customer.add_mailing_address(street=f"Street {next(numbers)}", city="Town 2")
    if chance(0.5):
        holder = customer.account_holder
        add(model.Member(number=next(numbers), person=holder, customer=customer))
    customers.append(customer)
    return customer


def hire():
    if leavers and chance(0.4):
        user = leavers.pop()
    else:
        user = add(model.User(username=f"clerk{next(numbers)}", person=new_person("Clerk")))
        if chance(0.6):
            sign_up(user.person)
    employment.begin_employment(user.person, app.today())
    user.active = True
    staff.append(user)


def let_go():
    user = staff.pop(dice.randrange(2, len(staff)))
    employment.end_employment(user.person.employee, app.today())
    user.active = False
    leavers.append(user)


def edit_customer():
    customer = dice.choice(customers)
    person, roll = customer.account_holder, dice.random()
    if roll < 0.2:
        people.update_names(person, first="Shopper", last=str(next(numbers)))
    elif roll < 0.45:
        people.add_phone(person, phone_number(), type="Mobile", preferred=chance(0.6))
    elif roll < 0.6 and person.phones:
        person.remove_phone(dice.choice(person.phones))
    elif roll < 0.7 and person.emails:
        people.update_email(person, dice.choice(person.emails), preferred=True)
    elif roll < 0.8 and customer.members:
        customer.members[0].active, customer.members[0].withdrew = False, app.today()
    elif roll < 0.9:
        person.notes.append(model.PersonNote(text="Prefers a call.", created_by=clerk()))
    else:
        customer.notes.append(model.CustomerNote(text="Brings own jars.", created_by=clerk()))


def report_duplicate():
    user, kept, twin = clerk(), dice.choice(customers).account_holder, new_person("Customer")
    people.request_merge(user, twin.uuid, kept.uuid)
    if chance(0.3):
        people.perform_merge(twin, kept, user=user)


def quote(cost, unit_cost):
    """Some vendors take a little off for a whole case."""
    rebate = money(0.9, 0.99) if chance(0.6) else 1
    cost.unit_cost, cost.case_cost = unit_cost, round(unit_cost * cost.case_size * rebate, 2)


def add_price(product, **terms):
    price = model.ProductPrice(**terms)
    product.prices.append(price)
    return price


def stock(price=None, case_size=None):
    department = skewed(departments)
    goods = dice.choice(DEPARTMENTS[department.name][1])
    weighed = department.name in ("Produce", "Bulk")
    product = model.Product(
        upc=barcode(),
        item_id=f"P{next(numbers)}",
        description=f"{goods}, {dice.choice(KINDS)}",
        size="lb" if weighed else dice.choice(SIZES),
        brand=None if weighed else skewed(brands),
        department=department,
        subdepartment=dice.choice(department.subdepartments),
        tax=department.tax,
        food_stampable=department.food_stampable,
        weighed=weighed,
        case_size=case_size,
    )
    price = price or money(0.8, 18)
    product.regular_price = add_price(product, type=enum.PRICE_TYPE_REGULAR, price=price)
    for vendor in dice.sample(vendors, dice.choice((1, 1, 2, 2, 3))):
        size = case_size or dice.choice((4, 6, 8, 12, 24))
        cost = model.ProductCost(vendor_uuid=vendor.uuid, code=f"V{next(numbers)}", case_size=size)
        quote(cost, money(price / 2, price * 3 / 4))
        product.costs.append(cost)
    product.codes.extend(str(4000 + next(numbers)) for _ in range(dice.choice((0, 0, 1, 2))))
    products.append(add(product))
    return product


def edit_product():
    product, roll = skewed(products), dice.random()
    price = product.regular_price.price
    if roll < 0.25:
        product.regular_price.price = money(price, price * 6 / 5)
    elif roll < 0.45 and product.current_price:
        product.current_price = None
    elif roll < 0.45:
        product.current_price = add_price(
            product,
            type=enum.PRICE_TYPE_SALE,
            price=money(price * 3 / 4, price),
            starts=app.make_utc(),
            ends=app.make_utc() + timedelta(days=dice.randint(20, 90)),
        )
    elif roll < 0.6:
        cost = dice.choice(product.costs)
        quote(cost, money(cost.unit_cost, cost.unit_cost * 8 / 7))
    elif roll < 0.68:
        product.costs.insert(0, product.costs.pop())  # another vendor is preferred
    elif roll < 0.8:
        product.description = f"{product.description.split(',')[0]}, {dice.choice(KINDS)}"
    elif roll < 0.9:  # repackaged
        product.upc, product.item_id = barcode(), f"P{next(numbers)}"
        product.size, product.brand = dice.choice(SIZES), dice.choice(brands)
    else:
        department = product.department = dice.choice(departments)
        product.subdepartment = dice.choice(department.subdepartments)
        product.tax, product.food_stampable = department.tax, department.food_stampable
    save(product)


def ring_up(batch, user):
    if chance(0.04):
        till.record_badscan(batch, str(barcode()), user=user)
    if chance(0.06):
        row = till.add_open_ring(batch, dice.choice(departments), money(1, 9), user=user)
    else:
        product = skewed(products)
        quantity = money(0.2, 4) if product.weighed else dice.choice((1, 1, 1, 1, 2, 2, 3, 6))
        row = till.process_entry(batch, product, quantity, user, item_entry=str(product.upc))
    if row.quantity % 1:
        save(batch, row)  # which rounds the amounts to cents
    if chance(0.05):
        till.override_price(row, user, money(row.txn_price / 2, row.txn_price))
        save(batch, row)
    if chance(0.05):
        till.void_row(row, user)
        save(batch, row)


def sell():
    user = clerk()
    batch = till.get_current_batch(user)
    if chance(0.6):
        till.set_customer(batch, skewed(customers), user=user)
    for _ in range(1 + int(dice.expovariate(1 / 2.5))):
        ring_up(batch, user)
    if chance(0.1):
        till.set_customer(batch, dice.choice((None, skewed(customers))), user=user)
    if chance(0.08):
        till.suspend_transaction(batch, user)
        save(batch)
        if chance(0.3):
            return
        user = clerk()
        batch = till.resume_transaction(batch, user)
        save(batch)
        ring_up(batch, user)
    if chance(0.04) or not batch.get_balance():
        till.void_batch(batch, user)
        return
    if batch.fs_total and chance(0.2):
        till.apply_tender(batch, user, "FS", -batch.fs_total)
    elif chance(0.1):
        till.apply_tender(batch, user, "CA", -round(batch.get_balance() / 2, 2))
    if batch.executed:
        return
    due = batch.get_balance()
    if chance(0.4):
        till.apply_tender(batch, user, "CA", -(due // 5 + 1) * 5)
    else:
        till.apply_tender(batch, user, dice.choice(("CC", "CC", "CK")), -due)


def add_to_draft(batch):
    offers = dice.sample(products, len(products))
    product = next(product for product in offers if product.cost_for_vendor(batch.vendor))
    row = buying.quick_entry(session, batch, str(product.upc))
    if chance(0.8):
        buying.order_row(row, cases=dice.randint(1, 5))
    if not row.cases_ordered or chance(0.1):
        buying.order_row(row, units=dice.randint(2, 15))


def draft_purchase():
    user = clerk()
    batch = buying.make_batch(
        session,
        created_by=user,
        mode=enum.PURCHASE_BATCH_MODE_ORDERING,
        vendor=skewed(vendors),
        buyer=app.get_employee(user),
        date_ordered=app.today(),
        po_number=f"PO-{next(numbers)}",
    )
    for _ in range(dice.randint(2, 10)):
        add_to_draft(batch)
    drafts.append(batch)


def send_purchase():
    if len(drafts) < 4:
        return
    batch = drafts.pop(dice.randrange(3))
    if chance(0.06):
        buying.do_delete(batch)
        return
    if chance(0.4):
        buying.update_row_quantity(dice.choice(batch.data_rows), cases_ordered=dice.randint(1, 8))
    if chance(0.3) and batch.rowcount > 1:
        buying.do_remove_row(dice.choice(batch.data_rows))
        save(batch)
    buying.mark_complete(batch)
    purchases.append(buying.do_execute(batch, clerk()))


def check_in(row):
    if chance(0.15):
        cost = row.invoice_unit_cost
        buying.update_row_cost(row, invoice_unit_cost=money(cost * 9 / 10, cost * 6 / 5))
    for measure in ("cases", "units"):
        if not (shipped := int(getattr(row, f"{measure}_shipped") or 0)):
            continue
        short = dice.randint(1, shipped) if chance(0.25) else 0
        if shipped > short:
            buying.receive_row(row, **{measure: shipped - short})
        if short and chance(0.8):
            fault = dice.choice(("damaged", "expired", "missing"))
            buying.receive_row(row, mode=fault, **{measure: short})
    while row.cases_received and chance(0.2):  # found on unpacking
        fault = dice.choice(("damaged", "expired", "missing"))
        buying.declare_credit(row, credit_type=fault, units=dice.randint(1, 3))


def take_delivery():
    if len(purchases) < 4:
        return
    purchase, user = purchases.pop(dice.randrange(3)), clerk()
    batch = buying.make_batch(
        session,
        created_by=user,
        mode=enum.PURCHASE_BATCH_MODE_RECEIVING,
        vendor=purchase.vendor,
        workflow="from_po",
        purchase_key=purchase.uuid,
        invoice_number=f"INV-{next(numbers)}",
        invoice_date=app.today() - timedelta(days=dice.randint(0, 3)),
    )
    buying.do_populate(batch, user)
    for row in batch.active_rows():
        if chance(0.93):
            check_in(row)
    if chance(0.25):  # something that was not ordered
        upc = barcode() if chance(0.5) else dice.choice(products).upc
        buying.receive_row(buying.quick_entry(session, batch, str(upc)[2:]), units=3)
    deliveries.append(batch)
    if len(deliveries) > 3:
        save(batch)
        buying.do_execute(deliveries.pop(0), user)


def add_to_order(batch, user):
    measure = dice.choice((enum.UNIT_OF_MEASURE_CASE, enum.UNIT_OF_MEASURE_EACH))
    quantity, discount = dice.randint(1, 6), dice.choice((0, 0, 5, 10, 15))
    if chance(0.88):
        return ordering.add_product(
            *(batch, dice.choice(products), quantity, measure),
            discount_percent=discount,
            price_needs_confirmation=chance(0.1),
        )
    wish = {
        "user": user,
        "description": f"Special item {next(numbers)}",
        "department": dice.choice(departments),
        "case_size": dice.choice((6, 12)),
        "regular_price_amount": money(3, 25),
    }
    return ordering.add_pending_product(batch, wish, quantity, measure, discount_percent=discount)


def take_order():
    user = clerk()
    batch = ordering.make_batch(session, created_by=user, mode=enum.CUSTORDER_BATCH_MODE_CREATING)
    if chance(0.85):
        ordering.assign_contact(batch, customer=skewed(customers))
    else:
        caller = {"first_name": "Caller", "last_name": str(next(numbers))}
        ordering.update_pending_customer(batch, user, caller | {"phone_number": phone_number()})
    rows = [add_to_order(batch, user) for _ in range(1 + int(dice.expovariate(1 / 2)))]
    save(batch, *rows)
    if chance(0.25):
        rows[-1].order_quantity += dice.randint(1, 3)
        ordering.refresh_row(rows[-1])
    if len(rows) > 1 and chance(0.25):
        ordering.do_remove_row(dice.choice(rows))
    if chance(0.04):
        ordering.do_delete(batch)
    elif chance(0.9):
        order = ordering.do_execute(batch, user)
        order_items.extend(order.items)
        if order.pending_customer and chance(0.6):
            unknown_people.append(order.pending_customer)
        wishes = [row.pending_product for row in batch.active_rows() if row.pending_product]
        unknown_goods.extend(wish for wish in wishes if chance(0.6))


def follow_up_orders():
    user = clerk()
    while unknown_people:
        orders.resolve_person(unknown_people.pop(), sign_up().account_holder, user)
    while unknown_goods:
        wish = unknown_goods.pop()
        product = stock(wish.regular_price_amount, wish.case_size)
        save(wish, product)
        app.get_products_handler().resolve_product(wish, product, user)
    arrived = [item for item in order_items if chance(0.15)]
    for item in arrived:
        order_items.remove(item)
        if chance(0.2):
            orders.add_note(item, "Held at the desk.", user)
    ready = [item for item in arrived if not item.price_needs_confirmation]
    orders.mark_received(ready, user)


def count_stock():
    user, reason = clerk(), dice.choice(reasons) if chance(0.25) else None
    batch = counting.make_batch(
        session,
        created_by=user,
        mode=enum.INVENTORY_MODE_ADJUST if reason else enum.INVENTORY_MODE_VARIANCE,
        reason_code=reason and reason.code,
    )
    for product in dice.sample(products, dice.randint(2, 6) if reason else dice.randint(6, 22)):
        row = counting.quick_entry(session, batch, str(product.upc))
        if chance(0.1):
            row.cases = dice.randint(1, 4)
        else:
            row.units = dice.randint(0, 5 if reason else 60)
        counting.refresh_row(row)
    if chance(0.4):
        counting.do_remove_row(dice.choice(batch.data_rows))
        counting.do_refresh(batch, user)
    counting.mark_complete(batch)
    if not reason and chance(0.9):
        counting.do_execute(batch, user)


def read_catalog():
    user, vendor, book = clerk(), dice.choice(vendors), Workbook()
    book.active.append(("UPC", "Vendor Code", "Description", "Case Size", "Case Cost"))
    for product in products:
        cost = product.cost_for_vendor(vendor)
        if cost and chance(0.5):
            code = cost.code if chance(0.93) else f"V{next(numbers)}"
            size = int(cost.case_size) * (1 if chance(0.93) else 2)
            price = cost.case_cost * size / cost.case_size
            price = price if chance(0.5) else money(price * 9 / 10, price * 6 / 5)
            book.active.append((str(product.upc), code, product.description, size, float(price)))
        elif not cost and chance(0.04):
            upc = product.upc if chance(0.5) else barcode()
            book.active.append((str(upc), f"V{next(numbers)}", "New line", 12, float(money(9, 70))))
    path = Path(scratch.name) / "catalog.xlsx"
    book.save(path)
    batch = cataloguing.make_batch(
        session,
        created_by=user,
        vendor=vendor,
        filename=path.name,
        parser_key="rattail.contrib.generic",
    )
    cataloguing.set_input_file(batch, path)
    cataloguing.do_populate(batch, user)
    save(batch, *batch.data_rows)
    cataloguing.do_refresh(batch, user)


def book_repair():
    clerk()
    customer, estimate = dice.choice(customers), money(10, 120)
    jobs.append(repairs.make_workorder(session, customer=customer, estimated_total=estimate))


def work_on_repair():
    clerk()
    if waiting := [job for job in jobs if job.status_code in REPAIR_STEPS]:
        job = skewed(waiting)
        dice.choice(REPAIR_STEPS[job.status_code])(job)


def raise_tax():
    dice.choice(list(taxes.values())).rate += Decimal("0.125")


DOINGS = {
    sell: 220,
    work_on_repair: 300,
    edit_product: 140,
    take_order: 100,
    edit_customer: 110,
    book_repair: 80,
    draft_purchase: 60,
    send_purchase: 65,
    take_delivery: 60,
    sign_up: 40,
    follow_up_orders: 40,
    count_stock: 25,
    stock: 25,
    report_duplicate: 14,
    read_catalog: 10,
    hire: 10,
    let_go: 7,
    raise_tax: 2,
}

clock = time_machine.travel(datetime.combine(FIRST_DAY, time(6), UTC)).start()
add(model.Store(id="001", name="Store 1"))
taxes = {
    code: add(model.Tax(code=code, description=f"{code.title()} tax", rate=Decimal(rate)))
    for code, rate in (("FOOD", "2.25"), ("STATE", "7.35"), ("DRINK", "9.5"))
}
for code, name in (("CA", "Cash"), ("CC", "Card"), ("CK", "Check"), ("FS", "Food stamps")):
    add(model.Tender(code=code, name=name, is_cash=code == "CA", is_foodstamp=code == "FS"))
reasons = [
    add(model.InventoryAdjustmentReason(code=word.upper(), description=word))
    for word in ("Spoiled", "Broken", "Samples")
]
departments = []
for place, (name, (tax, _)) in enumerate(DEPARTMENTS.items(), 1):
    shelves = [model.Subdepartment(number=place * 100 + n, name=f"{name} {n}") for n in (1, 2, 3)]
    department = model.Department(number=place * 10, name=name, subdepartments=shelves)
    department.tax, department.food_stampable = taxes.get(tax), tax in (None, "FOOD")
    departments.append(add(department))
brands = [add(model.Brand(name=f"Brand {number}")) for number in range(1, 21)]
vendors = [add(model.Vendor(id=f"V{number}", name=f"Vendor {number}")) for number in range(1, 9)]
for vendor in vendors:
    vendor.add_email_address(f"orders.{vendor.id}@example.com")
    for kind in ("Voice", "Fax")[: dice.randint(1, 2)]:
        vendor.add_phone_number(app.format_phone_number(phone_number()), type=kind)
    vendor.contacts.extend(new_person("Agent") for _ in range(dice.randint(1, 3)))
for opening in [hire] * 10 + [stock] * 140 + [sign_up] * 60:
    opening()
save()
session.expire_all()

doings = [doing for doing, times in DOINGS.items() for _ in range(times)]
dice.shuffle(doings)
for day in range(DAYS):
    clock.move_to(datetime.combine(FIRST_DAY + timedelta(days=day), time(8), UTC))
    for doing in doings[day::DAYS]:
        clock.shift(timedelta(minutes=dice.uniform(1, 60)))
        doing()
        save()
    if day % 10 == 0:
        session.expire_all()
session.expire_all()
for handler in (buying, ordering):
    handler.purge_batches(session, before_days=110)
save()
