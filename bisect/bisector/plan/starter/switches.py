"""Offers each on/off setting as a toggle, and the other settings as lines to finish."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from bisector.editing.config.file import ConfigFile
from bisector.editing.config.listing import settings
from bisector.editing.config.tree import Key
from bisector.editing.document import EditError
from bisector.plan.starter import risks
from bisector.plan.starter.command import ServerCommand
from bisector.plan.starter.draft import Form, Offer, fits_a_plan, is_secret
from bisector.plan.starter.placeholders import VALUE

_PAIRS = ("0 1", "true false", "on off", "yes no", "enabled disabled", "enable disable")
_OPPOSITES = {a: b for pair in map(str.split, _PAIRS) for a, b in (pair, pair[::-1])}
_OFF = ("0", "false", "off", "no", "disabled", "disable")
_NUMBER = re.compile(r"-?\d[\d.]{0,9}[A-Za-z]{0,3}")
_BARE_SWITCHES = ("-", "option ", "skip-", "skip_")  # a flag, and HAProxy's and MySQL's kinds
_MOST_TO_FINISH = 200  # from one file: nobody reads more, and each would bury the live ones


def state_of(value: str) -> bool | None:
    """Whether the value says on or off. None if it says neither."""
    word = value.strip("\"'").lower()
    return word not in _OFF if word in _OPPOSITES else None


def offer(
    path: Sequence[str], value: str, form: Form, among_words: bool = False
) -> Iterator[Offer]:
    """The toggle for one setting, unless it is a secret. `path` ends in the setting's name."""
    name, word = path[-1], value.strip("\"'")
    if is_secret(name, value) or not all(map(fits_a_plan, path)):
        return
    opposite = _OPPOSITES.get(word.lower())
    if word.isdigit() and not risks.is_switch(name, among_words):
        opposite = None
    if word.lower() in _OFF and not word.isdigit() and risks.is_choice(name):
        opposite = None
    if opposite:
        cased = (
            opposite.upper() if word.isupper() else opposite.title() if word.istitle() else opposite
        )
        yield Offer(name, {**form, "to": cased}, word, risks.risk_of(path))
    else:
        # Other text is not copied: no name says for sure that it is no secret.
        found = word if _NUMBER.fullmatch(word) or word.lower() in _OPPOSITES else ""
        yield Offer(name, {**form, "to": VALUE}, found, "give a value")


def in_environment(variables: Mapping[str, str]) -> Iterator[Offer]:
    """Toggles for variables that a manager sets."""
    for name, value in variables.items():
        yield from offer([name], value, {"env": name})


def in_command(command: ServerCommand, left_out: list[str]) -> Iterator[Offer]:
    """Toggles for a launch's variables and flags. Only edits that it can take are offered."""
    offers: list[Offer] = []
    for name, value in command.variables.items():
        idle = "the script neither exports nor reads it" if command.is_idle(name) else ""
        for each in offer([name], command.literal(value) or value, {"env": name}):
            offers.append(replace(each, withheld=each.withheld or idle))
    for flag, value in command.flags.items():
        if not command.is_bare(flag):
            offers += _in_value(flag, command.literal(value) or value)
        elif not is_secret(flag):
            form = {"flag": flag, "remove": "true"}
            offers.append(Offer(flag, form, value or "present", risks.risk_of([flag])))
    for each in offers:
        if each.withheld or not (refusal := command.refusal(each.form)):
            yield each
        else:
            left_out.append(f"{each.label} is left out {refusal}")


def _in_value(flag: str, value: str) -> Iterator[Offer]:
    """The flag itself or, if its value is a JSON object, each of its keys."""
    try:
        config = ConfigFile.of_json(value) if value.startswith("{") else None
    except EditError:
        config = None
    if config is None or is_secret(flag):
        yield from offer([flag], value, {"flag": flag})
    else:
        yield from _in_settings(config, {"flag": flag}, [])


def in_config(config: ConfigFile, file: str, left_out: list[str]) -> Iterator[Offer]:
    """Toggles for a config file's settings, at any depth."""
    offers = list(_in_settings(config, {"file": file}, left_out))
    unfinished = [each for each in offers if each.form.get("to") == VALUE]
    yield from (each for each in offers if each.form.get("to") != VALUE)
    yield from unfinished[:_MOST_TO_FINISH]
    if more := len(unfinished[_MOST_TO_FINISH:]):
        left_out.append(f"{file} has {more:,} more settings that are not on/off.")


def _in_settings(config: ConfigFile, place: Form, left_out: list[str]) -> Iterator[Offer]:
    entries = [entry for entry in settings(config) if not entry.is_item]
    words = {entry.value.lower() for entry in entries} & (_OPPOSITES.keys() - {"0", "1"})
    for entry in entries:
        path, form = (*entry.path[:-1], entry.name), {**place, "key": entry.key}
        if entry.value:
            found = offer(path, entry.value, form, among_words=bool(words))
        elif entry.name.startswith(_BARE_SWITCHES) and not is_secret(entry.name):
            removal = {**form, "remove": "true"}
            found = iter([Offer(entry.name, removal, "present", risks.risk_of(path))])
        else:
            continue
        for each in found:
            to = each.form.get("to")
            if entry.quoted and isinstance(to, str) and to.lower() in ("true", "false"):
                # Unquoted, it would become a boolean where the program expects a string.
                each = replace(each, form={**form, "to": entry.written.replace(entry.value, to)})
            if str(to).lower() in ("enable", "enabled") and str(to).lower() not in words:
                each = replace(each, withheld=each.withheld or "check that the server takes this")
            try:
                if not each.withheld:
                    config.edit(entry.key, None if to is None else str(each.form["to"]))
            except EditError as refusal:
                left_out.append(f"{entry.name} is left out (line {entry.line}): {refusal.message}")
            else:
                yield replace(each, name=name_of(entry.key, path))


def name_of(key: Key, path: Sequence[str]) -> str:
    """Text from which to name a key's toggle. `enabled` and the `name=` of `name=a` say nothing."""
    key = tuple(path[-2:]) if key in _OPPOSITES else key
    text = key if isinstance(key, str) else " ".join(key)
    return re.sub(r"\b\w+=", "", text)
