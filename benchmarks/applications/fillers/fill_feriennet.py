"""Fills Feriennet through its collections and models: a town's programme for five holidays.

Each `@visit` is one transaction, and takes the steps of the page that a person would use.
"""

import cgi
import collections
import collections.abc
import functools
import html
import os
import random
import sys
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from types import SimpleNamespace
from unittest.mock import MagicMock

import pkg_resources  # noqa: F401  (Chameleon fails if it is the first to import this)
import time_machine

dice = random.Random(1)
random.seed(2)  # for ticket numbers and group codes
uuid.uuid4 = lambda: uuid.UUID(int=random.getrandbits(128), version=4)
clock = time_machine.travel(datetime(2023, 4, 3, 8, tzinfo=UTC)).start()
os.environ["PGOPTIONS"] = "-c synchronous_commit=off -c jit=off"

# It was written for Python 3.7. The C libraries serve pages, uploads and sign-on, none used here.
for name in ("Iterable", "Mapping", "MutableMapping", "Sequence"):
    setattr(collections, name, getattr(collections.abc, name))
for name in ("kerberos", "magic", "pdftotext", "psqlparse", "pycurl", "sass"):
    sys.modules[name] = MagicMock()
sys.modules["fastcache"] = SimpleNamespace(clru_cache=functools.lru_cache)
cgi.escape = html.escape
sys.modules["onegov.core.html_diff"] = MagicMock()  # it only draws, and its patterns are too old

# ruff: noqa: E402
import transaction
from onegov import activity as programme
from onegov.activity import Activity, Attendee, Booking, Invoice, Occasion, OccasionNeed
from onegov.activity.errors import BookingLimitReached
from onegov.activity.matching import deferred_acceptance_from_database
from onegov.activity.models.activity import receive_after_create
from onegov.core.orm import Base, SessionManager
from onegov.directory import Directory, DirectoryCollection, DirectoryConfiguration
from onegov.feriennet.collections import BillingCollection
from onegov.feriennet.models import ActivityMessage, GroupInvite, InvoiceAction, PeriodMessage
from onegov.form import FormCollection, FormDefinition, FormSubmission
from onegov.org.models import PaymentMessage, TicketMessage, TicketNote
from onegov.ticket import Ticket, TicketCollection
from onegov.user import UserCollection
from passlib.hash import bcrypt_sha256
from sqlalchemy import event
from webob.multidict import MultiDict

bcrypt_sha256.default_rounds = 5
# Its one aggregate function is never called, and PostgreSQL 14 and later refuse it.
event.remove(Activity.__table__, "after_create", receive_after_create)
manager = SessionManager(f"postgresql:///{os.environ['PGDATABASE']}", Base)
manager.set_current_schema("feriennet")

ZONE = "Europe/Zurich"
HOLIDAYS = (  # the last one is still taking wishes when the fill ends
    *(date(2023, 7, 10), date(2023, 10, 2)),
    *(date(2024, 4, 8), date(2024, 7, 8), date(2024, 10, 7)),
)
TOPICS = (
    *("Pottery", "Climbing", "Canoeing", "Baking", "Robots", "Pony riding", "Archery", "Chess"),
    *("Forest camp", "Circus", "Rösti cooking", "Drums", "First aid", "Bee-keeping", "Judo"),
)
STYLES = ("{}", "{} for beginners", "{} & games", "{} (advanced)", "Try it: {}!", "{}, level 2")
TOWNS = ("6003 Luzern", "6010 Kriens", "6048 Horw", "6030 Ebikon", "6403 Küssnacht", "6045 Meggen")
TAGS = ("Sport", "Nature", "Cooking", "Music", "Science", "Animals")
SUBJECTS = (
    *("Volunteer", "Lost & found", "Reduced fee", "Feedback", "Bus seat", "Photo consent"),
    *("Sponsoring", "Printed booklet", "Closing party", "Offer a room", "Refund", "Lunch club"),
)
QUESTIONS = "Name *= ___\nTown *= ___\nE-Mail *= @@@\nRemark = ..."
DELIVERY = "\nDelivery *=\n    ( ) Counter (5 CHF)\n    ( ) Post (12.50 CHF)"
LISTS = (
    *("Clubs", "Playgrounds", "Sponsors", "Meeting points", "Day care", "Pools & lidos"),
    *("Museums", "Picnic spots", "Bus stops", "Sports halls", "Farms", "Rooms (for rent)"),
)
ENTRY = "Name *= ___\nTown *= ___\nStreet *= ___\nSuits =\n    [ ] Small\n    [ ] Big\n    [ ] All"

numbers = iter(range(1, 100_000))
staff, organisers, parents = [], [], []  # usernames, the busiest first
session, bank_scheme = None, "feriennet-v1"


def chance(share):
    return dice.random() < share


def skewed(items):
    return items[int(len(items) * dice.random() ** 1.7)]


def some(model, *conditions):
    """The id of each such row, the oldest first."""
    key = model.name if model is FormDefinition else model.id
    query = manager.session().query(key).filter(*conditions).order_by(model.created, key)
    return [found for (found,) in query]


def pick(model, *conditions, choose=dice.choice):
    found = some(model, *conditions)
    return session.query(model).get(choose(found)) if found else None


def user_named(username):
    return UserCollection(session).by_username(username)


def request_of(username):
    app = SimpleNamespace(
        invoice_collection=functools.partial(
            programme.InvoiceCollection, session, schema=bank_scheme
        )
    )
    return SimpleNamespace(session=session, current_username=username, app=app)


def visit(steps):
    @functools.wraps(steps)
    def run(*arguments):
        global session
        clock.shift(timedelta(seconds=dice.uniform(20, 4000)))
        session = manager.session()
        steps(*arguments)
        transaction.commit()

    return run


def wait_until(day):
    clock.move_to(max(datetime.now(UTC), datetime.combine(day, time(7), UTC)))


def mix(*work):
    """Does each job so many times, in no order."""
    jobs = [job for job, times in work for _ in range(times)]
    dice.shuffle(jobs)
    for job in jobs:
        job()


def current_period():
    return programme.PeriodCollection(session).active()


# People


@visit
def sign_up(group, role):
    number = next(numbers)
    profile = dict(zip(("zip_code", "place"), skewed(TOWNS).split(), strict=True))
    user = UserCollection(session).add(
        f"user{number}@example.com", "benchmark", role, profile, realname=f"User\xa0{number}"
    )
    group.insert(dice.randint(0, len(group)), user.username)
    for _ in range(dice.choice((1, 1, 2, 2, 3)) if role == "member" or chance(0.3) else 0):
        born = date(2009, 1, 1) + timedelta(days=dice.randrange(3200))
        child = programme.AttendeeCollection(session).add(
            user, f"Child\xa0{next(numbers)}", born, dice.choice(("female", "male"))
        )
        child.limit = dice.choice((None, None, None, 2, 3))


def new_parent():
    sign_up(parents, "member")


# Tickets


def open_ticket(code, subject, username):
    with session.no_autoflush:
        ticket = TicketCollection(session).open_ticket(code, subject.id.hex)
        TicketMessage.create(ticket, request_of(username), "opened")


def view_tickets(subjects):
    """Showing a ticket is what brings its headings up to date."""
    for subject in subjects:
        if ticket := TicketCollection(session).by_handler_id(subject.id.hex):
            ticket.handler.refresh()


def settle(ticket, request):
    handler = ticket.handler
    if handler.deleted:
        return
    if ticket.handler_code == "FER":
        if handler.activity.state == "proposed":
            action = "accept" if chance(0.95) else "archive"
            getattr(handler.activity, action)()
            ActivityMessage.create(ticket, request, action)
    elif handler.payment and handler.payment.state == "open" and chance(0.8):
        handler.payment.state = "paid"
        PaymentMessage.create(handler.payment, ticket, request, "paid")
    elif not handler.payment and chance(0.06):
        ticket.snapshot["email"] = handler.email
        FormCollection(session).submissions.delete(handler.submission)


@visit
def work_on_ticket():
    ticket = pick(Ticket, Ticket.state == "closed" if chance(0.06) else Ticket.state != "closed")
    if not ticket:
        return
    clerk = user_named(skewed(staff))
    request = request_of(clerk.username)
    if ticket.state == "open":
        ticket.accept_ticket(clerk)
        TicketMessage.create(ticket, request, "accepted")
    elif ticket.state == "closed":
        ticket.reopen_ticket(clerk)
        TicketMessage.create(ticket, request, "reopened")
    elif chance(0.15):
        TicketNote.create(ticket, request, f"Note {next(numbers)}")
    else:
        settle(ticket, request)
        ticket.close_ticket()
        TicketMessage.create(ticket, request, "closed")


# Activities and their occasions


def describe(activity):
    place, town = f"Street {dice.randint(1, 80)}", skewed(TOWNS)
    activity.location = dice.choice((f"{place}, {town}", f"{place}\n{town}", town, place))
    activity.lead = f"Lead {next(numbers)}"
    picture = f'<img src="https://example.com/{next(numbers)}.jpg">' if chance(0.5) else ""
    activity.text = f"<p>Text {next(numbers)}</p>{picture}"
    activity.tags = dice.sample(TAGS, dice.randint(0, 3))


def new_title():
    return dice.choice(STYLES).format(dice.choice(TOPICS))


def new_dates(period):
    day = period.execution_start + timedelta(days=dice.randrange(12))
    hour, hours = dice.choice(((9, 2), (9, 3), (14, 2.5), (13, 4), (9, 7), (8, 9), (17, 16)))
    days = dice.choice(((0,), (0,), (0,), (0,), (0, 1), (0, 2), (0, 1, 2), (0, 7)))
    if chance(0.08):
        hour, hours, days = 10, dice.choice((30, 54, 102)), (0,)
    starts = [datetime.combine(day + timedelta(days=n), time(hour)) for n in days]
    return [(start, start + timedelta(hours=hours)) for start in starts]


def set_dates(occasion, dates):
    occasions = programme.OccasionCollection(session)
    occasions.clear_dates(occasion)
    for start, end in dates:
        occasions.add_date(occasion, start, end, ZONE)


def new_price():
    return Decimal(dice.choice(("0", "5", "8", "10", "12.50", "15", "20", "35", "60")))


def offer(activity):
    period = current_period()
    for _ in range(dice.choice((1, 1, 2, 2, 3, 4))):
        dates, youngest, fewest = new_dates(period), dice.randint(5, 10), dice.randint(0, 3)
        occasion = programme.OccasionCollection(session).add(
            *(activity, period, *dates[0], ZONE),
            meeting_point=f"Gate {dice.randint(1, 9)}",
            age=(youngest, youngest + dice.randint(4, 8)),
            spots=(fewest, fewest + dice.randint(2, 9)),
            cost=new_price(),
        )
        set_dates(occasion, dates)
        for need in dice.sample(("Helpers", "Drivers"), dice.choice((0, 0, 0, 1, 2))):
            number = programme.OccasionCollection.to_half_open_interval(1, dice.randint(1, 4))
            occasion.needs.append(OccasionNeed(name=need, number=number))
    if chance(0.93):
        activity.propose()
        open_ticket("FER", activity.create_publication_request(period), activity.username)


@visit
def new_activity():
    activities = programme.ActivityCollection(session, type="vacation")
    activity = activities.add(new_title(), skewed(organisers))
    describe(activity)
    if chance(0.95):
        offer(activity)


@visit
def offer_again():
    activity = pick(Activity, Activity.state == "archived", choose=skewed)
    if activity and not activity.request_by_period(current_period()):
        activity.state = "preview"
        offer(activity)


@visit
def edit_activity():
    activity = pick(Activity)
    if not activity:
        return
    if activity.state == "preview" and not activity.publication_requests and chance(0.5):
        programme.ActivityCollection(session).delete(activity)
    elif chance(0.5):
        describe(activity)
    elif chance(0.3):
        activity.username = skewed(organisers)
    else:
        activity.title = new_title()
        view_tickets(activity.publication_requests)


@visit
def edit_occasion():
    period = current_period()
    occasion = pick(Occasion, Occasion.period_id == period.id, ~Occasion.cancelled)
    if not occasion:
        return
    if chance(0.25):
        if occasion.bookings:
            cancel_occasion(occasion)
        else:
            programme.OccasionCollection(session).delete(occasion)
    elif period.confirmed or chance(0.3):
        occasion.cost = new_price()
    else:
        set_dates(occasion, new_dates(period))


def cancel_occasion(occasion):
    try:
        occasion.cancel()
    except (BookingLimitReached, RuntimeError):  # a child's next wish cannot take its place
        transaction.abort()


# Bookings


def may_book(child, occasion):
    booked = any(booking.occasion_id == occasion.id for booking in child.bookings)
    born = child.birth_date
    return not (booked or occasion.is_too_young(born) or occasion.is_too_old(born))


def open_occasion():
    offered = Occasion.activity.has(state="accepted") & ~Occasion.cancelled
    return pick(Occasion, Occasion.period_id == current_period().id, offered, choose=skewed)


@visit
def wish():
    child, bookings = pick(Attendee), programme.BookingCollection(session)
    for _ in range(dice.randint(1, 7)):
        occasion = open_occasion()
        if not may_book(child, occasion):
            continue
        booking = bookings.add(child.user, child, occasion)
        session.expire(child)
        if chance(0.3):
            booking.star()
        friend = pick(Attendee, Attendee.id != child.id) if chance(0.15) else None
        if friend and may_book(friend, occasion):
            booking.group_code = GroupInvite.create(session).group_code
            bookings.add(friend.user, friend, occasion, group_code=booking.group_code)


@visit
def book_late():
    child, occasion = pick(Attendee), open_occasion()
    if may_book(child, occasion) and not occasion.full:
        bookings = programme.BookingCollection(session)
        try:
            bookings.accept_booking(bookings.add(child.user, child, occasion))
        except (BookingLimitReached, RuntimeError):  # too many bookings, or two at one time
            transaction.abort()


@visit
def change_booking():
    period, bookings = current_period(), programme.BookingCollection(session)
    booking = pick(Booking, Booking.period_id == period.id)
    if not booking:
        return
    if not period.confirmed and chance(0.4):
        booking.nobble()
    elif period.confirmed and booking.state == "accepted":
        bookings.cancel_booking(booking, period.scoring, cascade=False)
    else:
        bookings.delete(booking)


# Periods and bills


@visit
def open_period(start):
    wishing = (start - timedelta(days=60), start - timedelta(days=35))
    period = programme.PeriodCollection(session).add(
        f"{start:%B %Y}", wishing, (start, start + timedelta(days=20))
    )
    period.all_inclusive = start.month == 7
    period.max_bookings_per_attendee = 4 if period.all_inclusive else None
    period.booking_cost = Decimal(dice.choice((25, 30) if period.all_inclusive else (0, 2, 3)))
    period.data["match-settings"] = {"prefer_organiser": chance(0.5)}
    period.activate()


@visit
def match(confirm):
    period = current_period()
    deferred_acceptance_from_database(session, period.id, score_function=period.scoring)
    if confirm:
        period.confirm()
        PeriodMessage.create(period, request_of(staff[0]), "confirmed")


@visit
def send_bills():
    period, request = current_period(), request_of(staff[0])
    BillingCollection(request, period).create_invoices("Holiday pass")
    PeriodMessage.create(period, request, "finalized")
    period.finalized = True


@visit
def handle_bill():
    period = current_period()
    invoice = pick(Invoice, Invoice.period_id == period.id)
    billing = BillingCollection(request_of(staff[0]), period)
    unpaid = sorted((item for item in invoice.items if not item.paid), key=lambda item: item.id)
    if chance(0.1):
        billing.add_manual_position([invoice.user.username], "Discount", -dice.choice((5, 10)))
    elif chance(0.1) and not invoice.has_donation:
        billing.include_donation("Donation", invoice.user_id, dice.choice((10, 30, 50)))
    elif unpaid:
        InvoiceAction(
            session, unpaid[0].id, "mark-paid", "invoice" if chance(0.85) else None
        ).execute()


@visit
def archive_period():
    current_period().archive()


# Forms


@visit
def new_form(subject):
    questions = QUESTIONS + (DELIVERY if chance(0.3) else "")
    FormCollection(session).definitions.add(subject, questions, type="custom")


@visit
def edit_form():
    form = pick(FormDefinition)
    if chance(0.4):
        form.title = f"{form.title.split(':')[0]}: edition {next(numbers)}"
        view_tickets(form.submissions)
    else:
        form.definition += f"\nQuestion {next(numbers)} = ___"


def answers():
    number = next(numbers)
    return {
        "name": f"Visitor {number}",
        "town": skewed(TOWNS).split()[1],
        "e_mail": f"visitor{number}@example.com",
        "remark": f"Remark {number}" if chance(0.4) else "",
        "delivery": dice.choice(("Counter", "Post")),
    }


@visit
def send_form():
    definition = pick(FormDefinition, choose=skewed)
    submissions, form = FormCollection(session).submissions, definition.form_class
    filled = form(MultiDict(answers()))
    submission = submissions.add(definition.name, filled, "pending", spots=0)
    if chance(0.9):
        payment = submission.process_payment(filled.total())
        if payment is not True:
            submission.payment = payment
        submissions.complete_submission(submission)
        open_ticket("FRM", submission, None)


@visit
def correct_submission():
    if submission := pick(FormSubmission, FormSubmission.state == "complete"):
        field = dice.choice(("name", "town", "e_mail", "remark"))
        form = submission.form_class(data={**submission.data, field: answers()[field]})
        FormCollection(session).submissions.update(submission, form)
        session.flush()
        view_tickets([submission])


# Directories


def new_layout():
    title, order = dice.choice(
        (("[Name]", ["Name"]), ("[Name]", ["Name"]), ("[Name] ([Town])", ["Town", "Name"]))
    )
    lead = dice.choice(("[Street], [Town]", "[Street], [Town]", "[Street]", None))
    keywords = dice.choice((["Suits"], ["Suits", "Town"]))
    return DirectoryConfiguration(title=title, lead=lead, order=order, keywords=keywords)


def entry_values():
    return {
        "name": f"{dice.choice(('Place', 'House', 'Park'))} {next(numbers)}",
        "town": skewed(TOWNS).split()[1],
        "street": f"Street {dice.randint(1, 80)}",
        "suits": dice.sample(("Small", "Big", "All"), dice.randint(0, 2)),
    }


@visit
def new_directory(title):
    directories = DirectoryCollection(session, type="extended")
    directories.add(title=title, structure=ENTRY, configuration=new_layout())


@visit
def edit_directory():
    directory = pick(Directory, choose=skewed)
    if not directory.entries or chance(0.72):
        directory.add(entry_values())
    elif chance(0.55):
        directory.update(dice.choice(directory.entries), entry_values())
    elif chance(0.8):
        session.delete(dice.choice(directory.entries))
    elif chance(0.5):
        directory.title = f"{directory.title.split(':')[0]}: edition {next(numbers)}"
    else:
        directory.configuration = new_layout()


OFFICE = (
    *((send_form, 12), (correct_submission, 3), (edit_form, 1)),
    *((edit_directory, 22), (edit_activity, 4), (edit_occasion, 6)),
)

for group, role, count in ((staff, "admin", 4), (organisers, "editor", 25)):
    for _ in range(count):
        sign_up(group, role)
mix((new_parent, 70))
for subject in SUBJECTS:
    new_form(subject)
for title in LISTS:
    new_directory(title)

for start in HOLIDAYS:
    wait_until(start - timedelta(days=80))
    open_period(start)
    mix((new_activity, 24), (offer_again, 10), (work_on_ticket, 40), *OFFICE)
    mix((work_on_ticket, 75))
    wait_until(start - timedelta(days=60))
    mix((new_parent, 14), (wish, 50), (change_booking, 14), (work_on_ticket, 20), *OFFICE)
    if start == HOLIDAYS[-1]:
        match(False)
        mix((wish, 8), (change_booking, 5), (send_form, 8))
        break
    wait_until(start - timedelta(days=34))
    match(True)
    mix((book_late, 25), (change_booking, 18), (work_on_ticket, 30), *OFFICE)
    bank_scheme = "feriennet-v1" if start.year == 2023 else "esr-v1"
    send_bills()
    mix((handle_bill, 65))
    wait_until(start + timedelta(days=21))
    archive_period()
