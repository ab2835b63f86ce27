"""Toggles in their settings' own values. A toggle's name says where it goes, not what is wrong."""

import re
from collections.abc import Iterable, Sequence

from bisector.journal import findings
from bisector.journal.outline import STATES, Outline, SettingOutline, ToggleOutline
from bisector.journal.rates import at_position
from bisector.journal.state import State
from bisector.search.history import Flips
from bisector.views.document import Phrase, listed, names, say, styled
from bisector.views.wording.symptoms import symptom_words

_VERSION_NAME = re.compile(r"(?i)(version|release|revision|image)\b")
_VERSION = re.compile(r"\d+\.\d+\.\d+|\bv\d")
_PRERELEASE = re.compile(r"(?i)(?<=\d)[-.]?(?:a|b|rc|alpha|beta|dev|pre)[.\d]*$")
_COMMIT = re.compile(r"(?=\d*[a-f])[0-9a-f]{7,}\b")


def value(text: str) -> Phrase:
    """A setting's value as code, or its state in plain words."""
    return styled(text, "plain" if text in STATES else "code")


def condition(outline: Outline, toggles: Iterable[str]) -> Phrase:
    """How they are as found: `X` is `1` and `--y` is absent."""
    said = (
        say("`{}` {} {}", s.label, "is" if s.is_name else "has", value(s.found))
        for toggle in map(outline.toggles.__getitem__, toggles)
        for s in toggle.settings
    )
    return listed(list(dict.fromkeys(said)))


def action(outline: Outline, toggles: Sequence[str]) -> Phrase:
    """Their flips as an instruction: change `X` from `1` to `0` and add `--y`."""
    said = (
        _action(setting)
        for name in toggles
        for toggle in [outline.toggles.get(name) or outline.triggers[name]]
        for setting in toggle.settings
    )
    # The settings are not known if the campaign stopped before it could read its targets.
    return listed(list(dict.fromkeys(said))) or say("flip {}", names(toggles))


def _action(setting: SettingOutline) -> Phrase:
    label, found, flipped = setting.label, setting.found, setting.flipped
    if not setting.is_name:
        return say("replace `{}` with `{}` in `{}`", found, flipped, label)
    if flipped in ("unset", "absent"):
        return say("remove `{}`", label)
    if flipped in ("present", "applied"):
        return say("{} `{}`", "add" if flipped == "present" else "apply", label)
    if found in STATES:
        return say("set `{}` to `{}`", label, flipped)
    return say("change `{}` from `{}` to `{}`", label, found, flipped)


def flipped(state: State, flips: Flips, most: int) -> Phrase:
    """The names of flipped toggles, causes and suspects first. An ordered one has its value."""
    causes = {name for cause in findings.causes(state) for name in cause}
    belief = state.verdict.suspects if state.verdict else {}
    ordered = sorted(flips, key=lambda name: (name not in causes, -belief.get(name, 0)))
    shown = ordered if len(ordered) <= most else ordered[: most - 1]
    more = [say("{} more", len(ordered) - len(shown))] if shown != ordered else []
    return listed([*(_flip(state, name, flips[name]) for name in shown), *more])


def _flip(state: State, name: str, position: int) -> Phrase:
    toggle = state.outline.toggles.get(name)
    if toggle and not toggle.values:
        return styled(name, "code")
    return styled(f"{name}={findings.value_at(state, name, position)}", "code")


def trigger_value(state: State, name: str, flips: Flips) -> Phrase:
    """A trigger's name, with the value that it has under these flips."""
    if name in flips:
        return _flip(state, name, flips[name])
    return styled(f"{name}={state.outline.triggers[name].settings[0].found}", "code")


def where_it_ends(state: State, name: str, fails: Phrase) -> Phrase:
    """The boundary of an ordered toggle as the answer. `fails` says that the symptom shows."""
    toggle, ends = state.outline.toggles[name], findings.narrowed(state)[name]
    label = toggle.settings[0].label if len(toggle.settings) == 1 else name
    found, bad, good = (toggle.values[at] for at in (0, ends.fails, ends.passes))
    is_commit = any(_COMMIT.match(each) for each in toggle.values)
    is_version = _VERSION_NAME.search(f"{name} {label}") or _VERSION.search(good)
    # The two ends give the direction, since a tag such as `latest` has no place by itself.
    releases = list(filter(None, map(_numbers, toggle.values))) or [[]]
    if not (is_commit or (is_version and releases[0] != releases[-1])):
        span = say("at `{}`", found) if found == bad else say("from `{}` to `{}`", found, bad)
        return say("{} with `{}` {}, and not at `{}`.", fails, label, span, good)
    is_onward = ends.passes >= len(toggle.values) - toggle.newer
    is_older = not is_onward if is_commit else releases[-1] < releases[0]
    ill, well = _revision(toggle, bad), _revision(toggle, good)
    if name in findings.brackets(state):
        if is_older:
            return say("It broke after {}, and no later than {} (`{}`).", well, ill, label)
        return say("It is fixed after {}, and no later than {} (`{}`).", ill, well, label)
    if is_older:
        return say("It broke in {}; {} is the last good one (`{}`).", ill, well, label)
    return say("It is fixed in {}; {} is the last bad one (`{}`).", well, ill, label)


def _revision(toggle: ToggleOutline, name: str) -> Phrase:
    """A version as code, or a commit with its subject."""
    subject = toggle.subjects.get(name)
    return say('`{}` "{}"', name, subject) if subject else styled(name, "code")


def _numbers(version: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d{1,18}", _PRERELEASE.sub("", version))]


def boundary(state: State, name: str) -> Phrase:
    """What was seen on each side of a boundary. Empty if the toggle has none."""
    ends = findings.narrowed(state).get(name)
    if not ends:
        return ()
    toggle = state.outline.toggles.get(name) or state.outline.triggers[name]
    label = toggle.settings[0].label if len(toggle.settings) == 1 else name
    template = (
        "With `{}` at {}, {}; at {}, {}. This is only a bracket: "
        "the values between could not be told apart."
        if name in findings.brackets(state)
        else "With `{}` at {}, {}; at the next value, {}, {}."
    )
    fails, passes = (
        (
            _revision(toggle, toggle.values[at]),
            symptom_words(state).seen(at_position(state, name, at)),
        )
        for at in (ends.fails, ends.passes)
    )
    return say(template, label, *fails, *passes)
