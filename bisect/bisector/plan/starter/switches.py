"""Offers each on/off setting as a toggle, and the other settings as lines to finish."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from bisector.editing.document import Document, EditError
from bisector.editing.keyfile import list_keys
from bisector.editing.script.launch import LaunchScript
from bisector.plan.starter.draft import Form, Offer, is_secret

_PAIRS = ("0 1", "true false", "on off", "yes no", "enabled disabled", "enable disable")
_OPPOSITES = {a: b for pair in map(str.split, _PAIRS) for a, b in (pair, pair[::-1])}
_QUANTITY = re.compile(
    r"(?:^|[-_.])(?:num|n|max|min)[-_.]|(?:^|[-_.])(?:id|tp|dp|pp|ep|db|gpus?|seed|ttl)$"
    r"|(?:devices?|size|threads|rank|port|count|workers|timeout|memory|processes|nodes?|level"
    r"|replicas|retries|interval|limit|connections|version|delay|seconds)$",
    re.IGNORECASE,
)
_RISKY = {
    "it changes how the service is started and stopped": r"daemon\w*|foreground|detach|supervised",
    "it guards access or data": r"protected|ssl|tls|auth\w*|fsync",
}
_DEFAULTED = re.compile(r'"?\$\{\w+:?[-=]"?([\w.-]*)"?\}"?')
_NUMBER = re.compile(r"-?\d[\d.]{0,9}[A-Za-z]{0,3}")


def plain(value: str) -> str:
    """`${NAME:-1}` is taken for its default."""
    defaulted = _DEFAULTED.fullmatch(value)
    return defaulted[1] if defaulted else value


def offer(name: str, value: str, form: Form, digits_switch: bool = True) -> Iterator[Offer]:
    if is_secret(name, value):
        return
    word = value.strip("\"'")
    opposite = _OPPOSITES.get(word.lower())
    if opposite and not (word.isdigit() and (_QUANTITY.search(name) or not digits_switch)):
        cased = (
            opposite.upper() if word.isupper() else opposite.title() if word.istitle() else opposite
        )
        yield Offer(name, {**form, "to": value.replace(word, cased)}, word, _risk(name))
    else:
        # Other text is not copied: no name says for sure that it is no secret.
        found = word if _NUMBER.fullmatch(word) else ""
        yield Offer(name, {**form, "to": "VALUE"}, found, "give a value")


def offer_removal(flag: str, form: Form) -> Iterator[Offer]:
    if not is_secret(flag):
        yield Offer(flag, form, "present", _risk(flag))


def in_environment(variables: Mapping[str, str]) -> Iterator[Offer]:
    for name, value in variables.items():
        yield from offer(name, plain(value), {"env": name})


def in_script(script: LaunchScript, left_out: list[str]) -> Iterator[Offer]:
    """Only edits that the script can take are offered."""
    values = {name: value for name in script.env_names() if (value := script.read_env(name))}
    offers = list(in_environment(values))
    for flag in script.flag_names():
        if value := script.read_flag(flag):
            offers += offer(flag, plain(value), {"flag": flag})
        else:
            offers += offer_removal(flag, {"flag": flag, "remove": "true"})
    for each in offers:
        try:
            (script.set_env if "env" in each.form else script.set_flag)(
                each.label, each.form.get("to")
            )
        except EditError as refusal:
            if not each.withheld:
                left_out.append(
                    f"{each.label} is left out (line {refusal.line}): {refusal.message}"
                )
        else:
            yield each


def in_config(document: Document, file: str, left_out: list[str]) -> Iterator[Offer]:
    settings = list_keys(document)
    counts = Counter(setting.key for setting in settings)
    # Where a file says yes and no, its 0 and 1 are numbers; but variables are written either way.
    words = _OPPOSITES.keys() - {"0", "1"}
    wordy = any(setting.value.strip("\"'").lower() in words for setting in settings)
    for setting in settings:
        if setting.block or not setting.value:
            continue
        form = {"file": file, "key": setting.key}
        for each in offer(setting.key, setting.value, form, not wordy or setting.key.isupper()):
            if counts[setting.key] == 1:
                yield each
            elif not each.withheld:
                line = document.line_of(setting.start)
                left_out.append(
                    f"{setting.key} ({file}:{line}) is left out, as the file sets it more than "
                    "once. It needs a find/replace toggle."
                )


def _risk(name: str) -> str:
    words = re.split(r"[-_.]", name.lower())
    risks = (risk for risk, word in _RISKY.items() if any(re.fullmatch(word, w) for w in words))
    return next(risks, "")
