"""Renders a page: combines its template, styles, scripts and data into one HTML file."""

import base64
import functools
import hashlib
import re
from pathlib import Path

import jinja2

from kinetrace.core.version import VERSION
from kinetrace.report.colours import person_colour
from kinetrace.report.formatting import (
    format_count,
    format_label,
    format_magnitude,
    format_number,
    format_quantity,
    format_quantity_label,
    format_signed,
    format_timestamp,
)
from kinetrace.report.page_data import Json

_PACKAGE = Path(__file__).parent
_STYLES = ("theme", "layout", "stage", "timeline", "cards", "clips", "clinical", "print")
_STATIC_PAGES = ("gait", "changes")  # These have no script of their own.
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+)\.js";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:async )?\w+ (\w+))", re.MULTILINE)


def write_page(path: Path, data: Json, **values: object) -> None:
    """Writes NAME.html from `templates/NAME.html`, which gets `values`, and `scripts/NAME.js`, which gets `data`."""
    script = _page_script(path.stem)
    template = _template_environment().get_template(path.name)
    text = template.render(
        style="".join(_read(f"styles/{name}.css") for name in _STYLES),
        script=script,
        script_hash=script_hash(path.stem),
        data=data,
        version=VERSION,
        **values,
    )
    path.write_bytes(text.encode(errors="replace"))  # A file name on the page may not be valid Unicode.


def script_hash(page: str) -> str:
    """The SHA-256 of a page's script in base64, as a content security policy takes it."""
    return base64.b64encode(hashlib.sha256(_page_script(page).encode()).digest()).decode()


def _page_script(page: str) -> str:
    return _bundle_script("print", set()) + ("" if page in _STATIC_PAGES else _bundle_script(page, set()))


@functools.cache
def _template_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PACKAGE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        timestamp=format_timestamp, number=format_number, label=format_label, plural=format_count, colour=person_colour
    )
    environment.filters.update(
        quantity=format_quantity,
        magnitude=format_magnitude,
        signed=format_signed,
        quantity_label=format_quantity_label,
    )
    return environment


def _bundle_script(module: str, included: set[str]) -> str:
    """Concatenates an ES module and its imports, because a page opened from disk cannot load modules.

    Each module gets its own scope, but all exports share one, so exported names must be unique.
    """
    if module in included:
        return ""
    included.add(module)
    source = _read(f"scripts/{module}.js")
    dependencies = "".join(_bundle_script(name, included) for name in _IMPORT.findall(source))
    exports, body = ", ".join(_EXPORT.findall(source)), _EXPORT.sub("", _IMPORT.sub("", source))
    return f"{dependencies}const {{ {exports} }} = await (async () => {{\n{body}return {{ {exports} }};\n}})();\n"


def _read(name: str) -> str:
    return (_PACKAGE / name).read_text(encoding="utf-8")
