"""The manual documents every public name and option, and no others. tests/manual runs its examples."""

import ast
import dataclasses
import enum
import inspect
import re
import tomllib
from operator import attrgetter
from urllib.parse import urlsplit

import pytest
import typer
from support.markdown import PAGES, ROOT, code_in, examples, links_in, parse_page, rows_in, sections, words_of

import kinetrace
import kinetrace.train
from kinetrace.cli.main import app
from kinetrace.core import limits
from kinetrace.core.options import NetworkKeywords
from kinetrace.formats.writers import WRITERS
from kinetrace.pipeline.options import CaptureKeywords

EXTRAS = set(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"])
TARGETS = set(re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
OTHER_PROGRAMS = ("pip", "python", "ffmpeg", "ssh")
every_page = pytest.mark.parametrize("page", PAGES, ids=attrgetter("name"))


def leaf_commands(command, words=("kinetrace",)):
    if not hasattr(command, "commands"):
        return {words: command}
    return {
        key: leaf
        for name, item in command.commands.items()
        for key, leaf in leaf_commands(item, (*words, name)).items()
    }


COMMANDS = leaf_commands(typer.main.get_command(app))


def options_of(command):
    return {name for item in command.params for name in item.opts + item.secondary_opts if name.startswith("-")}


def first_column(tokens):
    return [code for row in rows_in(tokens) for code in code_in(row[0])]


def documented_options(anchor, reference):
    """The options in a section's tables, and those that its sentence "It also takes" links to and does not except."""
    references = [token.content for token in reference[anchor] if token.content.startswith("It also takes")]
    shared = [documented_options(link, reference) for link in re.findall(r"\(#([\w-]+)\)", " ".join(references))]
    excepted = re.findall(r"`(--[\w-]+)`", " ".join(references).partition(", except ")[2])
    return {code.split()[0] for code in first_column(reference[anchor])}.union(*shared) - set(excepted)


def test_every_command_has_exactly_one_section():
    reference, anchors = sections("docs/reference/commands.md"), {"-".join(words) for words in COMMANDS}
    assert {anchor for anchor in reference if anchor.startswith("kinetrace-")} == anchors
    assert {f"#{anchor}" for anchor in anchors} <= set(links_in(*reference["commands"]))


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_a_commands_section_has_exactly_its_options(words):
    assert documented_options("-".join(words), sections("docs/reference/commands.md")) == options_of(COMMANDS[words])


def test_the_formats_extras_and_variables_are_listed():
    reference = sections("docs/reference/commands.md")
    (formats,) = (row[1] for row in rows_in(reference["source-options"]) if code_in(row[0]) == ["--export LIST"])
    assert code_in(formats) == list(WRITERS)
    assert set(first_column(reference["extras"])) == EXTRAS
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    assert set(first_column(reference["environment-variables"])) == set(re.findall(r'"(KINETRACE_\w+)"', source))


def assert_signature(code, function):
    """Checks the parameters' names, order and kinds, and the defaults that are shown."""
    shown = {}
    for part in re.findall(r"(?:[^,(]|\([^)]*\))+", code[code.index("(") + 1 : -1]):
        name, _, default = part.strip().partition("=")
        shown[name] = default
    expected, parameters = (
        [],
        {name: item for name, item in inspect.signature(function).parameters.items() if name != "self"},
    )
    for name, item in parameters.items():
        if item.kind == item.KEYWORD_ONLY and "*" not in expected:
            expected.append("*")
        expected.append({item.VAR_POSITIONAL: "*", item.VAR_KEYWORD: "**"}.get(item.kind, "") + name)
    assert list(shown) == expected, code
    assert all(ast.literal_eval(default) == parameters[name].default for name, default in shown.items() if default), (
        code
    )


def test_the_library_reference_has_exactly_the_public_names_and_their_arguments():
    listed = [
        code
        for code in first_column(parse_page("docs/reference/library.md"))
        if code not in ("**networks", "**options", "progress")
    ]
    public = [*kinetrace.__all__, *(f"train.{name}" for name in kinetrace.train.__all__)]
    public = [name for name in public if name != "stages"] + [f"stages.{name}" for name in kinetrace.stages.__all__]
    assert sorted(code.partition("(")[0] for code in listed) == sorted(public)
    for code in listed:
        target = attrgetter(code.partition("(")[0])(kinetrace)
        if "(" in code or inspect.isfunction(target):
            assert_signature(code, target)


def test_the_shared_arguments_are_those_of_the_library():
    shared = {
        code_in(row[0])[0]: set(code_in(row[1])) for row in rows_in(sections("docs/reference/library.md")["functions"])
    }
    assert shared["**networks"] == set(NetworkKeywords.__annotations__)
    assert shared["**networks"] | shared["**options"] == set(CaptureKeywords.__annotations__)


def test_each_value_has_all_its_fields_listed_and_only_real_members():
    members = {}
    for name, member, _ in rows_in(sections("docs/reference/library.md")["values"]):
        if name.content:
            listed = members[getattr(kinetrace, *code_in(name))] = []
        listed += code_in(member)
    for value, listed in members.items():
        fields = {field.name for field in dataclasses.fields(value)} if dataclasses.is_dataclass(value) else set()
        fields |= set(value.__members__) if issubclass(value, enum.Enum) else set()
        assert fields <= {code.partition("(")[0] for code in listed} <= fields | set(dir(value)), value
        for code in (code for code in listed if "(" in code):
            assert_signature(code, getattr(value, code.partition("(")[0]))


def test_the_documented_size_limits_are_those_in_the_code():
    stated = {(row[0].content, row[1].content) for row in rows_in(sections("docs/reference/inputs.md")["size-limits"])}
    assert stated == {
        (f"{item.maximum:,}", item.unit) for item in vars(limits).values() if isinstance(item, limits.Limit)
    }


def test_the_architecture_lists_every_package():
    packages = {path.parent.name for path in (ROOT / "src" / "kinetrace").glob("*/__init__.py")}
    reference = sections("docs/architecture.md")
    assert set(first_column(reference["architecture"])) == packages
    assert {f"make {target}" for target in TARGETS if target.startswith("test")} <= set(
        first_column(reference["checks"])
    )


@every_page
def test_links_and_anchors_resolve(page):
    for link in (link for link in map(urlsplit, links_in(*parse_page(page))) if not link.scheme):
        target = page.parent / (link.path or page.name)
        assert target.exists() and (not link.fragment or link.fragment in sections(target)), link.geturl()


def test_the_readme_links_to_every_page():
    assert {page.relative_to(ROOT).as_posix() for page in PAGES[1:]} <= set(links_in(*parse_page(PAGES[0])))


def test_pages_that_the_code_sends_users_to_exist():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    assert {ROOT / path for path in re.findall(r"docs/[\w/-]+\.md", source)} <= set(PAGES)


@every_page
def test_options_names_and_targets_in_the_text_exist(page):
    known = {"--help", "--version"}.union(*map(options_of, COMMANDS.values()))
    for code in (code for code in code_in(*parse_page(page)) if not code.startswith(OTHER_PROGRAMS)):
        assert set(re.findall(r"(?<![\w-])--[a-z][\w-]*", code)) <= known, code
        assert set(re.findall(r"^make ([a-z-]+)", code)) <= TARGETS, code
        if match := re.match(r"kinetrace ([a-z]+)", code):
            assert match[1] in {words[1] for words in COMMANDS}, code


@every_page
def test_every_example_parses(page):
    """This is the only check of the examples that tests/manual cannot run."""
    assert {token.info for token in parse_page(page) if token.type == "fence"} <= {
        "sh",
        "python",
        "toml",
        "csv",
        "text",
    }
    for language, text in examples(page):
        if language == "python":
            compile(text, page.name, "exec")
            continue
        words = words_of(text)
        if words[0] == "kinetrace":
            (name,) = (name for name in COMMANDS if tuple(words[: len(name)]) == name)
            COMMANDS[name].make_context(name[-1], words[len(name) :])
        elif words[0] == "make":
            assert {word for word in words[1:] if "=" not in word} <= TARGETS, text
        elif words[0] == "pip":
            assert set(",".join(re.findall(r"\[(.+?)]", text)).split(",")) <= EXTRAS | {""}, text
        else:
            pytest.fail(f"nothing checks {text}")
