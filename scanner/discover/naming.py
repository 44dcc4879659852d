"""How strongly a column's name points at a table. A name proposes a parent, and rules out none."""

import re
from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from itertools import takewhile

import inflection

from scanner.discover.names import (
    BESIDE,
    are_archive_and_source,
    is_a_setting,
    is_an_archive,
    own_words,
    words,
)
from scanner.discover.sample import Sample
from scanner.discover.spelling import split

Words = tuple[str, ...]

_KEY_WORDS = {
    "id",
    "uuid",
    "guid",
    "fk",
    "pk",
    "ref",
    "key",
    "code",
    "no",
    "number",
    "slug",
    "name",
}
_ID_WORDS = {"id", "uuid", "guid", "fk", "pk"}
_POINTERS = {"latest", "current", "from", "to"}  # as the last word of a name
_NOT_IDS = {"paid", "unpaid", "prepaid", "valid", "invalid", "void", "grid", "bid", "mid", "hybrid"}
_AMOUNTS = {
    *("count", "cnt", "counter", "num", "nb", "total", "sum", "avg", "max", "min", "per", "is"),
    *("has", "sort", "display", "amount", "price", "quantity", "size", "position", "score"),
    *("len", "length", "used"),
}
_FOREIGN = {"external", "remote", "foreign", "original", "old", "legacy", "provider", "import"}
_PEOPLE = {"user", "account", "member", "person", "customer", "actor", "staff", "employee"}
_ROLES = {
    *("user", "author", "owner", "creator", "editor", "poster", "sender", "recipient", "receiver"),
    *("assignee", "assigned", "reporter", "reviewer", "approver", "moderator", "actor", "doer"),
    *("follower", "followee", "followed", "following", "follow", "friend", "inviter", "invitee"),
    *("uploader", "publisher", "buyer", "seller", "manager", "admin", "member", "modifier"),
    *("updater", "resolver", "requester", "submitter", "voter", "watcher", "subscriber", "by"),
    *("commenter", "blocker", "blocked", "uid", "who"),
}
_DEEDS = _ROLES | {"create", "created", "write", "update", "updated", "modify", "modified", "last"}
_OWN_KIND = {
    *("parent", "root", "reply", "previous", "prev", "next", "ancestor", "pid", "duplicate"),
    *("fork", "moved", "merged", "redirect", "origin", "template", "prototype", "inherit"),
}
_OF_THE_SOURCE = (("old",), ("orig",), ("original",), ("row",), ("parent",))
_ENDS = {"ancestor", "descendant", "parent", "child", "source", "target", "from", "to", "a", "b"}
_ITS_MAIN_ROW = {"base", "master", "translatable"}
_PLURALS = (("e", "i"), ("o", "i"), ("io", "i"), ("a", "e"), ("e", "en"), ("", "en"))
_DEFINITIONS = {
    *("config", "def", "definition", "desc", "info", "master", "main", "base", "table", "tbl"),
}
_TYPE_WORDS = {"type", "kind", "class", "model", "table", "module"}
_OF_ANYTHING = {"type", "kind", "status", "state"}
_NAMES_OF_A_VALUE = ("type", "kind", "field", "key", "name")
_ANYTHING = {
    *("object", "target", "item", "entity", "record", "subject", "resource", "ref", "source"),
    *("related", "context", "element", "model", "instance"),
}


class Naming(IntEnum):
    NONE = 0
    HINT = 1  # `gid` for `groups`
    LIKELY = 2  # `proj_id` for `projects`, `author_id` for `users`
    ENDING = 3  # `topic_id` for `forum_topics`
    EXACT = 4  # `last_topic_id` for `topics`


@cache
def stem(column: str) -> Words:
    """What is left of a name without its mark of an id, as in `userid`, `id_user` or `user_no`."""
    name = tuple(word.rstrip("0123456789") for word in words(column) if not word.isdigit())
    if not name:
        return ()
    if name[-1] in _KEY_WORDS or (name[-1] == "uid" and name[:-1]):
        return name[:-1]
    if name[0] in _ID_WORDS:
        return name[1:]
    if name[-1].endswith("id") and name[-1] not in _NOT_IDS:
        return (*name[:-1], name[-1][:-2])
    return name


@cache
def says_id(column: str) -> bool:
    name = words(column)
    last = "".join(name[-1:]).rstrip("0123456789")
    if last in _POINTERS:
        return True
    return bool(_ID_WORDS.intersection(name)) or (last.endswith("id") and last not in _NOT_IDS)


@cache
def says_amount(column: str) -> bool:
    """A plural, such as `posts`, is a count."""
    last = split(inflection.underscore(column).rpartition("_")[2])[-1]
    plural = last.endswith("s") and words(last) != (last,)
    amount = plural or bool(_AMOUNTS.intersection(words(column)))
    return amount and not (says_id(column) or words(column)[-1:] == ("by",))


def says_foreign(column: str) -> bool:
    """Whether it reads as an id in some other system."""
    return bool(_FOREIGN.intersection(words(column)))


@cache
def says_person(column: str) -> bool:
    """`create_uid` does, and `group_uid` does not."""
    *before, last = words(column) or ("",)
    if before == ["user"] and last in _DEEDS:
        return True
    return last in _ROLES and (last != "uid" or _DEEDS.issuperset(before))


def says_own_kind(column: str) -> bool:
    return not _OWN_KIND.isdisjoint(stem(column)[-1:])


def is_people(table: Sample) -> bool:
    """`team_users`, which has a `user_id` beside its own key, only links to them."""
    name = words(table.bare)
    if _PEOPLE.isdisjoint(name[-1:]) or (len(name) > 2 and name[-1] != "user"):
        return False
    others = [c.name for c in table.values if says_id(c.name) and not table.is_unique((c,))]
    return len(name) == 1 or not any(stem(c) in (name[-1:], ("user",), ("u",)) for c in others)


def is_beside_another(table: Sample) -> bool:
    """As `post_stats` is. Whatever fits its key means the table that it is beside."""
    name = words(table.bare)
    return len(name) > 1 and name[-1] in BESIDE


def types_of(column: str, others: Sequence[str]) -> list[str]:
    """The columns that may say which table it refers to, as `target_type` does of `target_id`."""
    if "value" in (name := words(column)):
        about = name[: name.index("value")]
        return [o for o in others if words(o) in [(*about, each) for each in _NAMES_OF_A_VALUE]]
    if not ((about := stem(column)) and (says_id(column) or about[-1] == "instance")):
        return []
    names = {other: _without_its_mark(other) for other in others if other != column}
    types = [other for other, name in names.items() if {*name[-1:]} & _TYPE_WORDS]
    if its_own := [other for other in types if names[other][:-1] == about]:
        return its_own
    if about[-1] in _ANYTHING and (bare := [other for other in names if words(other) == about]):
        return bare  # as `object` is beside `object_id`
    ids = {name for other, name in names.items() if says_id(other) and name}
    free = [other for other in types if names[other][:-1] not in ids]
    return free if about[-1] in _ANYTHING or about[-1].endswith("able") else []


def _without_its_mark(column: str) -> Words:
    """`type_id` and `class_name` say a type as well as `type` does."""
    return stem(column) if says_id(column) or words(column)[-1:] == ("name",) else words(column)


def of_type(tag: str, table: str) -> Naming:
    """For a polymorphic column's type, such as `Blog::Post`."""
    return _of_words(words(tag), words(table))


def of_label(label: str, table: str) -> Naming:
    """For a type that may also be written as a column is, such as `post_id`."""
    return of_type("_".join(stem(label)) if says_id(label) else label, table)


def of_column(column: str, child: Sample, parent: Sample, key: str) -> Naming:
    if says_amount(column) or (is_a_setting(column) and not says_id(column)):
        return Naming.NONE
    about, table = stem(column), words(parent.bare)
    if about[1:] and about[0] not in own_words(child, child.table.column(column)):
        about = about[1:]  # all of its table's columns begin so
    if len(about) > len(words(key)) and about[-len(words(key)) :] == words(key):
        about = about[: -len(words(key))]  # as in `post_uri`, for the key `uri`
    found = [_of_words(about, table)]
    if (
        Naming.HINT < found[0] < Naming.EXACT
        and len(about) == 1
        and column in parent.table.columns.keys() - {key}
    ):
        found = [min(found[0], Naming.HINT)]  # `team_tags` has a `tag_id` too, so it holds no tags
    if found[0] is Naming.ENDING and (
        _are_of_different_things(about, table) or _only_links(parent)
    ):
        found = [Naming.HINT]
    if found[0] is Naming.ENDING and _may_be_anything(about, table, words(child.bare)):
        found = [Naming.LIKELY]
    if _is_its_source(about, child, parent):
        found.append(Naming.EXACT)
    if child is parent and len(about) == 1:
        found = [min(found[0], Naming.HINT)]  # `friends.friend_id` is seldom a row of `friends`
    elif about and about[-1] in table[:-1] and table[-1] in _DEFINITIONS:
        found = [Naming.LIKELY]
    if column.lower() == key.lower() and words(key) != ("id",):
        # Both call it `rev_id`, or `sku`.
        if about:
            # Any side table has that key too, so the whole name has to say it, or its short form.
            its = _of_words(about, table)
            whole = its is Naming.EXACT or (its and len(table) == 1)
            found = [Naming.EXACT if whole else max(its, Naming.LIKELY)]
            if len(about[-1]) == 1 and not (about[-1] in _initials(table) or key in parent.stamped):
                found = [Naming.HINT]  # the `uid` of `admin_options` is not its own
        elif says_id(key):
            found.append(Naming.HINT)
    elif says_id(key) and _ends_with(about, stem(key)):
        found.append(Naming.ENDING if _of_words(stem(key), table) else Naming.HINT)
    elif table and key.lower().startswith(table[-1]) and column.lower().endswith(key.lower()):
        found.append(Naming.LIKELY)  # `last_username`, for the `username` of `users`
    if says_id(column) and _ends_in(about[-1:], table[_shared_words(child, parent) :] or table):
        found.append(Naming.LIKELY)
    last = {*about[-1:], *words(column)[-1:]} - (set() if says_person(column) else {"uid"})
    if last & {"to", "from", "of"}:
        last |= {*about[-2:]}
    if child is parent and last & _OWN_KIND and not is_an_archive(child):
        found.append(Naming.EXACT if "parent" in last else Naming.LIKELY)
    if last & _ENDS and len(about) == 1 and {*table} < {*words(child.bare)}:
        found.append(Naming.LIKELY)  # the `ancestor` of `album_tree`
    if last & _ITS_MAIN_ROW and len(about) == 1 and table == words(child.bare)[:-1]:
        found.append(Naming.ENDING)  # the `base_id` of `album_translations`
    by_its_key = words(column)[-1:] == words(key) and re.fullmatch("[a-z]id", key)
    if by_its_key and key in parent.stamped:
        found.append(Naming.LIKELY)  # `main_tid`, where the table numbers its rows as `tid`
    an_end = says_id(column) and about in (("to",), ("from",))
    if (
        last & _ROLES or says_person(column) or (by_its_key and key == "uid") or an_end
    ) and is_people(parent):
        found.append(Naming.LIKELY)
    if len(about) > 1 and _of_words(about[:-1], table) >= Naming.ENDING:
        # `user_from_id` may be a user's, and `id_user_from` more so where the key is `id_user`.
        found.append(Naming.LIKELY if words(column)[:-1] == words(key) else Naming.HINT)
    if "id" in (name := words(column))[1:-1]:
        found.append(min(_of_words(name[: name.index("id")], table), Naming.LIKELY))  # `tag_id_old`
    if max(found) is Naming.ENDING and _is_all_but_a_prefix(stem(column), table, words(child.bare)):
        return Naming.EXACT
    return max(found)


def _may_be_anything(about: Words, table: Words, child: Words) -> bool:
    """As the `item_id` of `comments` may, though there are `order_items`."""
    return _ANYTHING.issuperset(about) and bool(table[1:]) and table[-2] not in (*child, *about)


def _is_its_source(about: Words, child: Sample, parent: Sample) -> bool:
    """In `jobs_history`, an `original_id` is that of a job, and so is a `parent_id`."""
    archive = len(child.bare) > len(parent.bare) and are_archive_and_source(child, parent)
    return archive and about in _OF_THE_SOURCE


def _shared_words(one: Sample, other: Sample) -> int:
    """How many their names begin with alike."""
    pairs = zip(words(one.bare), words(other.bare), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def kinship(child: Sample, parent: Sample) -> int:
    """`poll_votes` is nearer to `polls` than to `posts`, and a row with a user to `user_groups`."""
    of_people = not _PEOPLE.isdisjoint(words(parent.bare)[-2:-1])
    personal = of_people and any(says_person(name) for name in child.table.columns)
    return max(_shared_words(child, parent), personal * (len(words(parent.bare)) - 1))


def _is_all_but_a_prefix(about: Words, table: Words, child: Words) -> bool:
    """`blog_posts.tag_id` means `blog_tags`, and `blog_tag_id` means `site_blog_tags`."""
    if about[1:] and table[-len(about) :] == about:
        return True
    shared = (n for n in range(1, len(table)) if table[:n] == child[:n])
    return any(_of_words(about, table[n:]) is Naming.EXACT for n in shared)


def _only_links(table: Sample) -> bool:
    """As `users_groups` does, which has two ids beside its own, and nothing else."""
    columns = table.table.columns
    return len(columns) == 3 and all(map(says_id, columns))


def is_its_initials(column: str, table: Sample) -> bool:
    name = words(table.bare)
    return len(name) > 1 and says_id(column) and stem(column) == (_initials(name),)


def _ends_with(about: Words, ending: Words) -> bool:
    """Any word may end in the letter that is left of a key such as `nid`."""
    spelt = "".join(ending)
    return "".join(about).endswith(spelt) if spelt[2:] else bool(ending) and about[-1:] == ending


def _are_of_different_things(about: Words, table: Words) -> bool:
    """As a `resource_type` and `media_types` are. Nearly anything has a type or a status."""
    both = about[1:] and table[1:] and about[-1] == table[-1] and about[-1] in _OF_ANYTHING
    return bool(both) and not "".join(table).endswith("".join(about[-2:]))


@cache
def _of_words(about: Words, table: Words) -> Naming:
    if not (about and table):
        return Naming.NONE
    table = words("_".join(word.rstrip("0123456789") for word in table)) or table  # as for a year
    spelt = "".join(table)  # Django joins a model's words in its table's name
    tails = ["".join(about[start:]) for start in range(len(about))]
    tails += [tail.removesuffix("ment") for tail in tails if tail[8:]]  # `assignment`, of `assign`
    if spelt in tails or table == about[-1:] * 2:  # `company_company` is of the module `company`
        return Naming.EXACT
    if any(tail in tails for tail in ("".join(table[start:]) for start in range(1, len(table)))):
        return Naming.ENDING
    last = about[-1]
    if _is_its_plural(table[-1], last):
        return Naming.ENDING
    if len(last) > 3 and spelt.endswith(last):
        return Naming.LIKELY
    if table[1:] and len(last) > len(table[0]) and spelt.startswith(last):
        return Naming.LIKELY  # `ipb` for `ip_blocks`
    if len(last) > 1 and (_shortens(last, table[-1]) or last == _initials(table)):
        return Naming.LIKELY if len(last) > 2 else Naming.HINT
    return Naming.HINT if last == table[-1][0] else Naming.NONE


def _is_its_plural(table: str, word: str) -> bool:
    """In Italian, German or Dutch, as `clienti` is of `cliente`, and `kunden` of `kunde`."""
    roots = (word.removesuffix(one) + many for one, many in _PLURALS if word.endswith(one))
    return len(word) > 3 and table in roots


def _ends_in(last: Words, table: Words) -> bool:
    """PostgreSQL keeps an unquoted `BackupPoolId` as `backuppoolid`."""
    word, spelt = "".join(last), "".join(table)
    return word.endswith(spelt) and min(len(spelt), len(word) - len(spelt)) >= 3


def _shortens(short: str, word: str) -> bool:
    """As `proj` and `prj` do `project`."""
    bare = not re.search("[aeiou]", short[1:])
    letters = iter(word)
    return word.startswith(short) or (
        bare and short[0] == word[0] and all(letter in letters for letter in short)
    )


def _initials(name: Sequence[str]) -> str:
    return "".join(word[0] for word in name)
