"""A webhook's signing secrets. There are several while one is being replaced."""

import base64
import re

from scanner.errors import ScannerError
from scanner.profile.repair import Repair
from scanner.settings import secret

_SECRET = re.compile(r"(whsec_)?([A-Za-z0-9+/]{4})+([A-Za-z0-9+/]{2}(==)?|[A-Za-z0-9+/]{3}=?)?")
_FEWEST_BYTES = 24
_MAKE_ONE = "To make one, run: echo whsec_$(openssl rand -base64 32)"


def signing_keys(variable: str) -> list[bytes]:
    texts = re.findall(r"[^\s,]+", secret(variable))
    if not texts or not all(map(_SECRET.fullmatch, texts)):
        raise ScannerError(
            f"{variable} must be a signing secret in base64, with or without whsec_ in front, or "
            f"several with spaces between them. {_MAKE_ONE}"
        )
    # openssl breaks a long secret into lines, which must not pass for two.
    if len(texts) > 1 and not all(text.startswith("whsec_") for text in texts):
        raise ScannerError(
            f"{variable} has a space, a comma or a line break in it: put whsec_ in front of each "
            "secret, or join the pieces if they are one"
        )
    return [base64.b64decode(text.removeprefix("whsec_") + "==") for text in texts]


def short_secrets(repair: Repair | None) -> list[str]:
    """A warning for each. They still sign, since the receiver may know no other."""
    if not (repair and repair.secret_env):
        return []
    keys = signing_keys(name := repair.secret_env)
    return [
        f"{name if len(keys) == 1 else f'secret {number} of {name}'} has only {len(key)} bytes, "
        f"and Standard Webhooks asks for {_FEWEST_BYTES} or more. {_MAKE_ONE}"
        for number, key in enumerate(keys, 1)
        if len(key) < _FEWEST_BYTES
    ]
