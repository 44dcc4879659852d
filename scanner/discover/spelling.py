"""The words in a name that runs them together, as `lastpostid` and `unapprovedposts` do.

PostgreSQL keeps an unquoted `LastPostId` in lower case, and many schemas never had the capitals.
The vocabulary is fixed, so that no other table has a say in how a name is read.
"""

import re
from functools import cache

# Common in the names of tables and columns. `checkout` and its like are here to stay whole.
_VOCABULARY = """
    accept access account action active activity actor actual add additional address admin after
    age agent album alias all allow amount announcement answer app application approval approve
    archive article asset assign assignee at attach attachment attempt attribute audit auth author
    auto available avatar average avg backend badge balance ban base batch before begin bid bill
    block blog board body book booking bookmark box branch budget build by byte cache calendar call
    campaign can cancel card cart case cash category change changeset channel charge chat check
    checklist checkout checksum child children city class click client close cnt code collection
    color command comment company complete component config confirm connection contact content
    context contract copy cost count country coupon course create creation creator credit currency
    current custom customer daily data database dataset date day deadline debit default delete
    delivery depth desc description detail device direct disable discount dislike display doc
    document domain done download draft due duration edit editor email employee enable end endpoint
    entity entry error event expire external extra fail false favorite favourite fee field file
    filter finish first flag folder follow for form format forum free friend from frontend full
    function gallery global grade group guest guid has hash hashtag head height help hidden hide
    history hit host hour icon id image import inbox index info initial input instance internal
    interval invite invoice ip is issue item job join key keyword kind label lang language last
    latest lead left length level like limit line link list local location lock log login logout
    lower mail main manage map mark max media member membership mention menu merge message meta
    metadata method min minute mod mode model moderate moderator modified module month msg name
    namespace net network new next node note notice notification notify num number object offset
    old open option order origin original out outbox output outstanding own ownership package page
    paid parent part password path pay payload payment pending percent percentage period perm
    permission person phone photo picture pin plan play playlist point policy poll pool position
    post postcode preference prefix prev preview previous price primary priority private process
    product profile project promotion provider public publish purchase qty quantity query question
    queue quota rank rate rating raw reaction read real reason receive recipient record ref
    reference refund relate remote remove reply repo report reputation request require resource
    response result review revision revoke role room root row rule run sale schedule score search
    second section seen send sent sequence server service session set setting share sheet ship shop
    short show signature site size slug sort source stage star start stat state status step sticky
    stock store style stylesheet subject subscribe subscription subtotal sum summary system table
    tag tagline target task tax team template term text theme thread thumb thumbnail ticket time
    timeline timeout timesheet timestamp timezone title to today token topic total track
    transaction tree trigger true type unit update upload upper uri url usage use user uuid valid
    value variant vendor version video view visible visit void volume vote warning watch week
    weekday weight width word work workflow workout year zone
"""
_WORDS = frozenset(_VOCABULARY.split())
_SHORT_ID = re.compile("[a-z]id")  # as `uid` is, at the end of a name
_LONGEST = 63  # characters in a name
# For a name with a word that is not in the vocabulary.
_OPENING = re.compile("(last|first|num|total|parent|max|min|has|avg)([a-z]{4,})")
_ID_FIRST = re.compile("id(?!e[anmo]|le|io|ol)([a-z]{4,}[0-9]*)")  # as in `idcliente`
_ENDING = re.compile("([a-z]{3,})(id|count|num|type|total|amount|price|date|by|path|url|value)")
_ONE_WORD = re.compile(
    r"\w*(account|discount|paid|valid|oid|uuid|guid|[ql]uid)|(proto|arche)type|subtotal"
    r"|(stand|near|lob|hob)by|(candi|vali|man|consoli)date|hybrid|pyramid|rapid|solid"
    r"|(hash|number|numer|minut|minim|maxim|parental|lasting)\w*"
)


def split(part: str) -> tuple[str, ...]:
    """Of letters and digits in lower case."""
    if len(part) <= _LONGEST and (known := _known_words(part)):
        return known
    if not _ONE_WORD.fullmatch(part):
        if ending := _ENDING.fullmatch(part):
            return *split(ending[1]), ending[2]
        if an_id := _ID_FIRST.fullmatch(part):
            return "id", an_id[1]
        if opening := _OPENING.fullmatch(part):
            return opening[1], *split(opening[2])
    return (part,)


@cache
def _known_words(text: str) -> tuple[str, ...] | None:
    """The fewest that spell it, and of those the ones that begin with the longest."""
    if text in _forms() or _SHORT_ID.fullmatch(text):
        return (text,)
    firsts = (text[:end] for end in range(len(text) - 2, 1, -1) if text[:end] in _forms())
    ways = ((first, *rest) for first in firsts if (rest := _known_words(text[len(first) :])))
    return min(ways, key=len, default=None)


@cache
def _forms() -> frozenset[str]:
    """With plurals, and the likes of `posted`, `unposted`, `poster` and `posting`."""
    forms = {*_WORDS}
    for word in (word for word in _WORDS if len(word) > 2):
        forms |= {f"{word}s", f"{word}es", re.sub("y$", "ies", word)}
        for root in (word.removesuffix("e"), word + word[-1]):
            forms |= {f"{root}{ending}" for ending in ("ed", "er", "ers", "ing", "ings")}
            forms |= {f"un{root}ed", f"un{word}"}
    return frozenset(forms)
