"""A source's definition: what it says is right, and what is to be done if it is not."""

import hashlib
import json

from scanner.profile.hook import Hook
from scanner.profile.sources import Source

# These say what it is called, or when and how fast it is checked.
_LEFT_OUT = {
    "name",
    "renamed_from",
    "every",
    "settle",
    "max_findings",
    "watch",
    "causes",
}


def definition_of(source: Source) -> str:
    """A digest of the keys that were written, so that a release with more keys leaves it alone."""
    written = {key: getattr(source, key) for key in source.model_fields_set - _LEFT_OUT}
    text = json.dumps(written, sort_keys=True, default=_text_of)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _text_of(hook: Hook) -> str:
    return hook.text.strip()
