"""Self-contained HTML pages from the templates beside this file."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from monai_ext.files import atomic_path

_TEMPLATES = Environment(
    loader=PackageLoader("monai_ext.reports.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(template: str, path: Path, **context: Any) -> None:
    """Render `template` to `path`, atomically. The page is streamed, so a generator in `context` keeps memory flat."""
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", errors="backslashreplace") as page:
        page.writelines(_TEMPLATES.get_template(template).generate(**context))
