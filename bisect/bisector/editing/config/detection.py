"""Tells a config file's format, by its name or else by its text."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from bisector.editing.config import templates
from bisector.editing.config.formats import scanner
from bisector.editing.config.formats.json import Json
from bisector.editing.config.formats.jvm import JvmOptions
from bisector.editing.config.formats.lines import Env, Lines, Postgresql, Properties
from bisector.editing.config.formats.nginx import Nginx
from bisector.editing.config.formats.python import Python
from bisector.editing.config.formats.sections import Haproxy, Ini, MyCnf, Systemd
from bisector.editing.config.formats.toml import Toml
from bisector.editing.config.formats.yaml import Yaml
from bisector.editing.config.tree import Format, ParseError

_COPY = re.compile(
    r"(?:[.-](?:j2|jinja2?|te?mpl|template|tpl|gotmpl|erb|in|example|sample|dist|bak|orig))+$"
)
_NAMES: dict[str, type[Format]] = {
    r"\.ya?ml$": Yaml,
    r"\.json[c5]?$": Json,
    r"\.toml$": Toml,
    r"\.py$": Python,
    r"\.(?:service|socket|timer|mount|slice|target)$|\.service\.d/[^/]*$": Systemd,
    r"(?:^|/)\.?(?:my|mysqld?|mariadb)[^/]*\.cnf$|(?:^|/)my\.ini$": MyCnf,
    r"\.properties$": Properties,
    r"(?:^|/)jvm[^/]*\.(?:options|config)$|\.vmoptions$|jvm\.options\.d/[^/]*$": JvmOptions,
    r"(?:^|/)postgresql[^/]*\.conf$|/postgresql/.*/conf\.d/[^/]*$": Postgresql,
    r"\.env$|(?:^|/)\.env\.[^/]*$|\.sh$": Env,
    r"(?:^|/)nginx\.conf$": Nginx,
    r"(?:^|/)haproxy\.cfg$": Haproxy,
}
_SECTION = re.compile(r"\[[^\[\]=,]+\]\s*(?:[#;].*)?$|\[\[.+\]\]$")
_YAML_LINE = re.compile(r"""---|%YAML|- |(?:[\w./-]+|"[^"]*"|'[^']*'):(?:\s|$)""")
_PYTHON_LINE = re.compile(r"(?:from \S+ )?import \w|\w+ = (?:True|False|None)$")


def named(file: str) -> type[Format] | None:
    """The format that a file's name gives. An ending such as `.j2` or `.example` is passed over."""
    path = _COPY.sub("", file.lower())
    return next((format for name, format in _NAMES.items() if re.search(name, path)), None)


def parse_as(format: type[Format], text: str, file: str = "") -> Format:
    """Parses the text as it is or, failing that, as a template. Raises ParseError."""
    try:
        # A format without types reads almost anything, and would take a tag for a setting.
        is_template = not format.typed and templates.has_tags(text)
        return format(text, file, templates.masked(text) if is_template else None)
    except RecursionError:
        raise ParseError("it is nested too deeply") from None
    except ParseError as error:
        with suppress(ParseError):
            return format(text, file, templates.masked(text))
        raise error from None


def parse(text: str, file: str) -> tuple[Format, str]:
    """The parsed text. If it is not what its name says, it is read by lines, and this says why."""
    format = named(file)
    doubt = ""
    for each in [format] if format else _guesses(text, file):
        try:
            return parse_as(each, text, file), ""
        except ParseError as error:
            place = f"line {error.line}: " if error.line else ""
            doubt = doubt or f"the file cannot be read as {each.title} ({place}{error.message})"
    return Lines(text, file), doubt


def _guesses(text: str, file: str) -> Iterator[type[Format]]:
    """The formats that the text looks like, likeliest first."""
    stripped = (line.strip() for line in templates.masked(text).splitlines())
    lines = [line for line in stripped if line and not line.startswith(("#", ";", "//"))]
    sections = {line.split("]")[0][1:].lower() for line in lines if _SECTION.match(line)}
    extension = posixpath.splitext(_COPY.sub("", file))[1]

    def most(pattern: str) -> bool:
        return 2 * sum(bool(re.match(pattern, line)) for line in lines) > len(lines)

    if not lines:
        yield Nginx if "nginx" in file else Ini if extension == ".ini" else Lines
    elif sections and (_SECTION.match(lines[0]) or not _YAML_LINE.match(lines[0])):
        yield from _sectioned(lines, sections, extension)
    elif re.match(r'\{\s*(?:"|\}|$)|\[', lines[0]):
        yield Json
    elif most(r"(?:\d+(?:-\d*)?:)?-(?:X|D|-add-|server|ea|javaagent)"):
        yield JvmOptions
    elif any(map(_PYTHON_LINE.match, lines)) and extension != ".ini" and _is(Python, text):
        yield Python
    elif _YAML_LINE.match(lines[0]) and (not most(r"[^:]*=") or _is(Yaml, text)):
        yield Yaml
    elif _is_nginx(text, lines):
        yield Nginx
    elif _is_haproxy(lines):
        yield Haproxy
    elif any(re.match(r"[\w.-]+ = [\[{]", line) for line in lines) and _is(Toml, text):
        yield Toml
    else:
        yield Env if most(r"(?:export +)?[A-Z_][A-Z0-9_]*=") else Lines


def _sectioned(lines: list[str], sections: set[str], extension: str) -> Iterator[type[Format]]:
    if sections & {"unit", "service"} and any(re.match(r"[A-Z][a-z]\w+=", line) for line in lines):
        yield Systemd
    groups = "mysql|mariadb|galera" + "|server$|client" * (extension == ".cnf")
    if any(re.match(groups, section) for section in sections):
        yield MyCnf
    # Numbers and booleans alone are both TOML and INI, and INI is far more often unnamed.
    is_typed = any(re.match(r"""\[\[|[^=]+=\s*["'\[{]""", line) for line in lines)
    if is_typed and extension not in (".ini", ".cnf"):
        yield Toml
    yield Ini


def _is_nginx(text: str, lines: list[str]) -> bool:
    looks = scanner.has_directives(text) or re.match(
        r"(?:http|events|server|(?:upstream|location|map) .*)\s*\{", lines[0]
    )
    assigns = any(re.match(r"(?!location)[\w.-]+\s*=\s", line) for line in lines[:3])
    return bool(looks) and not assigns and _is(Nginx, text)


def _is_haproxy(lines: list[str]) -> bool:
    """It opens with a header, and is not just any file that begins with `listen 80`."""
    first = next((line for line in lines if not line.startswith(".")), "")
    telling = r"(?:global|defaults)\s*(?:#|$)|(?:bind|server|balance|timeout \w+|option) \S"
    return bool(Haproxy.HEADER.match(first)) and any(re.match(telling, line) for line in lines)


def _is(format: type[Format], text: str) -> bool:
    with suppress(ParseError):
        return parse_as(format, text).root.kind != "value"
    return False
