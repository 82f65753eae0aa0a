"""Renders a page: combines its template, styles, scripts and data into one HTML file."""

import base64
import functools
import hashlib
import re
from pathlib import Path

import jinja2

from kinetrace.core.version import VERSION
from kinetrace.report.colours import person_colour
from kinetrace.report.formatting import format_count, format_label, format_number, format_timestamp
from kinetrace.report.page_data import Json

_PACKAGE = Path(__file__).parent
_STYLES = ("theme", "layout", "stage", "timeline", "cards", "clips")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+)\.js";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:async )?\w+ (\w+))", re.MULTILINE)


def write_page(path: Path, data: Json, **values: object) -> None:
    """Writes NAME.html from `templates/NAME.html`, which gets `values`, and `scripts/NAME.js`, which gets `data`."""
    script = _bundle_script(path.stem, set())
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
    return base64.b64encode(hashlib.sha256(_bundle_script(page, set()).encode()).digest()).decode()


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
