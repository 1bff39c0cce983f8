"""Users' text in a bundle config, where a leading `$`, `@` or `%` is code and `#` is rewritten."""

import re
from typing import Any


def literal(text: str) -> str:
    """A config value that resolves to exactly `text`."""
    if not re.search(r"^[$@%]|#|[@%]::", text):
        return text
    return '$"' + re.sub(r"[^A-Za-z0-9 /._-]", lambda found: f"\\U{ord(found[0]):08x}", text) + '"'


def flatten(config: Any, prefix: str = "") -> dict[str, Any]:
    """A config's values by their ids, such as `network_def::channels`. A list of plain values is one value."""
    if isinstance(config, dict):
        items = list(config.items())
    elif isinstance(config, list) and any(isinstance(item, dict) for item in config):
        items = list(enumerate(config))
    else:
        return {prefix: config}
    flat: dict[str, Any] = {}
    for key, value in items:
        flat |= flatten(value, f"{prefix}::{key}" if prefix else str(key))
    return flat
