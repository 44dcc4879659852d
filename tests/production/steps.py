"""What the tests of production setups share."""

from scanner.db.database import Database
from scanner.db.transaction import Limits
from scanner.db.url import parse_target


def url_of(db, role):
    return db.url.replace("//postgres:", f"//{role}:")


def connect(url):
    return Database(parse_target(url), Limits(30, 1))
