"""Joins a template, its style, its scripts and its data into one file."""

import base64
import functools
import hashlib
import re
from pathlib import Path

import jinja2

from kinetrace.core.version import VERSION
from kinetrace.report import formatting
from kinetrace.report.colours import person_colour
from kinetrace.report.page_data import Json

_HERE = Path(__file__).parent
_STYLES = ("theme", "layout", "stage", "timeline", "cards", "clips")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+)\.js";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:async )?\w+ (\w+))", re.MULTILINE)


def write_page(path: Path, data: Json, **values: object) -> None:
    """The template and the first script are named as the page is. The script gets `data`, the template `values`."""
    script = _bundle_script(path.stem, set())
    text = (
        _template_environment()
        .get_template(path.name)
        .render(
            style="".join(_read(f"styles/{name}.css") for name in _STYLES),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            data=data,
            version=VERSION,
            **values,
        )
    )
    path.write_bytes(text.encode(errors="replace"))  # a file's name need not be valid Unicode


@functools.cache
def _template_environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        clock=formatting.format_timestamp, figure=formatting.format_number, words=formatting.format_label
    )
    templates.filters.update(counted=formatting.format_count, colour=person_colour)
    return templates


def _bundle_script(module: str, included: set[str]) -> str:
    """A module after those that it imports, each in a scope of its own: a page on disk cannot load modules."""
    if module in included:
        return ""
    included.add(module)
    source = _read(f"scripts/{module}.js")
    before = "".join(_bundle_script(name, included) for name in _IMPORT.findall(source))
    exports, body = ", ".join(_EXPORT.findall(source)), _EXPORT.sub("", _IMPORT.sub("", source))
    return f"{before}const {{ {exports} }} = await (async () => {{\n{body}return {{ {exports} }};\n}})();\n"


def _read(name: str) -> str:
    return (_HERE / name).read_text(encoding="utf-8")
