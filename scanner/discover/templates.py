"""Writing TOML. Names and values from the database stay within their string or their comment."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

from scanner.wording import counted, printable


def render(template: str, **values: object) -> str:
    loader = PackageLoader("scanner.discover", "")
    templates = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True)
    templates.filters |= {
        "string_value": _string,
        "lines_value": _lines,
        "key_name": _key,
        "dotted_key": lambda key: ".".join(map(_key, key.split(".", 1))),
        "any_value": _any,
        "commented_out": lambda text: "\n".join(f"# {line}" for line in text.split("\n")),
        "comment": printable,
        "counted": counted,
    }
    return templates.get_template(template).render(**values).rstrip("\n")


def plain_name(text: str) -> str:
    """A name that a profile or a source may have."""
    return re.sub(r"\W+", "_", text).strip("_").lower()[:63] or "derived"


def _key(name: str) -> str:
    return name if re.fullmatch(r"(?a)\w+", name) else _string(name)


def _any(value: str | list[str]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_string, value))}]"
    return _lines(value) if "\n" in value else _string(value)


def _string(text: str) -> str:
    literal = '"' in text and "'" not in text and text.isprintable()
    return f"'{text}'" if literal else '"' + _escaped(text).replace('"', '\\"') + '"'


def _lines(text: str) -> str:
    return '"""\n' + _escaped(text, spared="\n").replace('""', '"\\"') + '\n"""'


def _escaped(text: str, spared: str = "") -> str:
    text = text.replace("\\", "\\\\")
    return "".join(c if c.isprintable() or c in spared else f"\\U{ord(c):08X}" for c in text)
