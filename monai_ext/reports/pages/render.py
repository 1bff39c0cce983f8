"""HTML pages from the templates, styles and scripts beside this file. They load nothing from a network."""

from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from monai_ext.files import atomic_path


def _source(name: str) -> Markup:
    """A style or script as it is. Jinja's `include` would take its braces for a template's."""
    return Markup(files("monai_ext.reports.pages").joinpath(name).read_text(encoding="utf-8"))


_TEMPLATES = Environment(
    loader=PackageLoader("monai_ext.reports.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals["source"] = _source
_TEMPLATES.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}


def write_page(template: str, path: Path, **context: Any) -> None:
    """Render `template` to `path`, atomically. The page is streamed, so a generator in `context` keeps memory flat."""
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", errors="backslashreplace") as page:
        page.writelines(_TEMPLATES.get_template(template).generate(**context))
