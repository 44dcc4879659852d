"""Fills django-oscar: a catalogue, offers, orders, payments, reviews and analytics."""

import logging
from datetime import timedelta
from decimal import Decimal
from typing import Any

import oscar
from common import chance, dice, sign_up, skewed, start, wait
from django.apps import apps
from django.utils import timezone
from oscar import defaults
from oscar.core.loading import get_class

start(
    **{name: value for name, value in vars(defaults).items() if name.startswith("OSCAR_")},
    INSTALLED_APPS=oscar.INSTALLED_APPS,
    OSCAR_INITIAL_ORDER_STATUS="Pending",
    OSCAR_ORDER_STATUS_PIPELINE={"Pending": ("Paid", "Cancelled"), "Paid": ("Shipped",)},
)
users = sign_up(250)


def rows(model: str) -> Any:
    return apps.get_model(model).objects


def money(low: int, high: int) -> Decimal:
    return Decimal(dice.randint(low * 100, high * 100)) / 100


class Taxed(
    get_class("partner.strategy", "UseFirstStockRecord"),
    get_class("partner.strategy", "StockRequired"),
    get_class("partner.strategy", "FixedRateTax"),
    get_class("partner.strategy", "Structured"),
):
    rate = Decimal("0.20")


def make_products() -> list[int]:
    kinds = [rows("catalogue.ProductClass").create(name=f"Kind {n}") for n in range(4)]
    partners = [rows("partner.Partner").create(name=f"Partner {n}") for n in range(12)]
    categorize = get_class("catalogue.categories", "create_from_breadcrumbs")
    products = []
    for number in range(300):
        wait(1)
        product = rows("catalogue.Product").create(
            title=f"Product {number}", upc=f"{7000000 + number * 13}", product_class=skewed(kinds)
        )
        path = [f"Category {skewed(range(7))}" for _ in range(dice.randint(1, 3))]
        product.categories.add(categorize(" > ".join(path)))
        product.stockrecords.create(
            partner=skewed(partners),
            partner_sku=f"SKU-{number}",
            price=money(2, 90),
            num_in_stock=dice.randint(400, 900),
        )
        products.append(product.pk)
    dice.shuffle(products)
    return products


def make_vouchers() -> list[int]:
    everything = rows("offer.Range").create(name="Everything", includes_all_products=True)
    now = timezone.now()
    period = {"start_datetime": now, "end_datetime": now + timedelta(days=3000)}
    vouchers = []
    for number in range(40):
        offer = rows("offer.ConditionalOffer").create(
            name=f"Offer {number}",
            offer_type="Voucher",
            condition=rows("offer.Condition").create(range=everything, type="Count", value=1),
            benefit=rows("offer.Benefit").create(
                range=everything,
                type="Percentage",
                value=dice.randint(5, 30),
                max_affected_items=dice.choice((None, 1, 2)),
            ),
        )
        batch = rows("voucher.VoucherSet").create(name=f"Set {number}", count=0, **period)
        for code in range(dice.randint(1, 5)):
            voucher = batch.vouchers.create(
                name=f"Voucher {number}.{code}", code=f"V{number}X{code}", **period
            )
            voucher.offers.add(offer)
            vouchers.append(voucher.pk)
        batch.update_count()
    dice.shuffle(vouchers)
    return vouchers


def browse(user: Any) -> Any:
    from oscar.apps.analytics import receivers as analytics

    basket = rows("basket.Basket").create(owner=user)
    basket.strategy = Taxed()
    for _ in range(1 + skewed(range(6))):
        product = rows("catalogue.Product").get(pk=skewed(products))
        for viewer in dice.choices((user, None), k=dice.randint(1, 3)):
            analytics.receive_product_view(None, product=product, user=viewer)
        if basket.is_empty or chance(0.7):
            basket.add_product(product, 1 + skewed(range(4)))
            analytics.receive_basket_addition(None, product=product, user=user)
    return basket


def check_out(basket: Any, user: Any) -> Any:
    if chance(0.45):
        basket.vouchers.add(skewed(vouchers))
    get_class("offer.applicator", "Applicator")().apply(basket, user)
    postage = dice.choice((Decimal(0), Decimal("3.50"), Decimal(8)))
    method = get_class("shipping.methods", "FixedPrice")(postage, postage * Decimal("1.2"))
    charge = method.calculate(basket)
    total = get_class("checkout.calculators", "OrderTotalCalculator")().calculate(basket, charge)
    order = get_class("order.utils", "OrderCreator")().place_order(
        basket, total, method, charge, user
    )
    basket.submit()
    return order


def fulfil(order: Any) -> None:
    handler = get_class("order.processing", "EventHandler")()
    source = order.sources.create(source_type=skewed(means))
    source.allocate(order.total_incl_tax)
    if chance(0.1):
        handler.cancel_stock_allocations(order)
        order.set_status("Cancelled")
    elif chance(0.85):
        if chance(0.3):
            source.debit(round(order.total_incl_tax / 3, 2))
        if chance(0.9):
            source.debit()
        order.set_status("Paid")
        if chance(0.7):
            handler.consume_stock_allocations(order)
            order.set_status("Shipped")
        while chance(0.2):
            source.refund(round(source.amount_available_for_refund / 4, 2))


def review(user: Any) -> None:
    product = rows("catalogue.Product").get(pk=skewed(products))
    if product.has_review_by(user):
        return
    written = product.reviews.create(
        user=user,
        score=5 - skewed(range(6)),
        title=f"Review {dice.randrange(10_000)}",
        body="Text",
        status=dice.choices(range(3), (15, 75, 10))[0],
    )
    for voter in dice.sample(users, skewed(range(8)) if written.is_approved else 0):
        if voter != user:
            (written.vote_up if chance(0.7) else written.vote_down)(voter)


products, vouchers = make_products(), make_vouchers()
means = [rows("payment.SourceType").create(name=name) for name in ("Card", "Transfer", "Wallet")]
for _ in range(750):
    wait(10)
    customer = skewed(users)
    filled = browse(customer)
    if chance(0.8):
        fulfil(check_out(filled, customer))
    review(skewed(users))
get_class("analytics.scores", "Calculator")(logging.getLogger()).run()
