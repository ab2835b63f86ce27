"""Makes one toggle for each difference between a bad copy of a file and a good one.

Toggles that name a setting read best. But they are kept only if, flipped together, they are seen
to give the good copy's settings. Otherwise the difference is cut into find/replace toggles.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations

import yaml

from bisector.editing.config import listing
from bisector.editing.config.file import ConfigFile
from bisector.editing.document import Document, EditError, Splice, overlap, spliced
from bisector.editing.script.launch import LaunchScript
from bisector.editing.unit.files import Unit, UnitFile
from bisector.editing.unit.launch import UnitLaunch
from bisector.plan.starter import hunks, risks
from bisector.plan.starter.command import ServerCommand
from bisector.plan.starter.draft import Draft, Form, Offer, fits_a_plan, is_secret, names_secret
from bisector.plan.starter.switches import name_of, state_of

_NOT_LITERAL = re.compile(r"[$`*]| or |^~")
_SHELL_WORD = r"""(?:"[^"]*"|'[^']*'|[^\s;&|)])*"""
_UNIT_ENVIRONMENT = r"(?m)^[ \t]*Environment=(?:.*\\\n)*.*"
_UNIT_COMMAND = r"(?m)^[ \t]*ExecStart=(?:.*\\\n)*.*"


@dataclass(frozen=True)
class _Change:
    """One toggle. `path` ends in the name of its setting, and `found` is None if that is absent."""

    path: Sequence[str]
    found: str | None
    form: Form
    name: str = ""
    secret: bool = False


@dataclass
class _Named:
    """Differences in named settings, their edits, and the text of each copy that they explain."""

    changes: list[_Change] = field(default_factory=list)
    edits: list[tuple[Splice, ...]] = field(default_factory=list)
    explained: tuple[list[hunks.Span], list[hunks.Span]] = field(default_factory=lambda: ([], []))

    @property
    def splices(self) -> list[Splice]:
        return [splice for edit in self.edits for splice in edit]


class Comparison:
    """Adds the differences to a draft. Call the method for the kind of file."""

    def __init__(self, draft: Draft, file: str, bad: Document, good: Document) -> None:
        self._draft = draft
        self._file = file
        self._bad, self._good = (Document(each.text.replace("\r\n", "\n")) for each in (bad, good))

    def config(self, path: str) -> None:
        """Compares two config files. `path` helps to tell the format."""
        try:
            bad, good = (ConfigFile.of(each, path) for each in (self._bad, self._good))
        except EditError:
            self._offer(self._by_text(False, self._has_good_words))
            return

        def is_good(text: str) -> bool:
            same = listing.same_settings(ConfigFile.of(Document(text), path), good)
            return same and not (good.format.typed and _data_differs(text, self._good.text))

        with suppress(EditError):
            found = listing.differences(bad, good)
            edits = [bad.edit(each.key, each.to, append=each.found is None) for each in found]
            if is_good(spliced(self._bad.text, [s for edit in edits for s in edit.splices])):
                paths = {entry.key: entry.path for entry in listing.settings(bad)}
                self._offer([_of_key(self._file, each, paths.get(each.key)) for each in found])
                return
        self._offer(self._by_text(False, is_good))

    def script(self, picked_by: str | None) -> None:
        """Compares two scripts by variables and flags, and the rest as text."""
        with suppress(EditError):
            named = _in_scripts(self._bad, self._good, picked_by)
            rest = self._rest(self._bad, named, is_script=True)
            edits = [*named.edits, *((splice,) for splice in rest)]
            if not any(overlap(a, b) for a, b in combinations(edits, 2)):
                flipped = Document(spliced(self._bad.text, [*named.splices, *rest]))
                toggled = [each.form["env"] for each in named.changes if "env" in each.form]
                left = _in_scripts(flipped, self._good, picked_by, toggled)
                _explain(left, r"\bunset \w+", flipped, self._good)  # how a variable is removed
                if not left.changes and not self._rest(flipped, left, is_script=True):
                    self._offer([*named.changes, *self._as_text(rest, is_script=True)])
                    return
        self._offer(self._by_text(True, self._has_good_words))

    def unit(self, name: str) -> None:
        """Compares two units by variables and flags, and the rest as text."""
        old, new = (Unit.of(name, [UnitFile(name, each)]) for each in (self._bad, self._good))
        before, after = ({n: a.value for n, a in each.assignments.items()} for each in (old, new))
        named = _Named()
        for variable in before | after:
            found, wanted = before.get(variable), after.get(variable)
            if found != wanted:
                named.changes.append(_Change([variable], found, {"env": variable, **_to(wanted)}))
        _explain(named, _UNIT_ENVIRONMENT, self._bad, self._good)
        # A drop-in hides the file's own ExecStart, so flags must explain all of it or none.
        with suppress(EditError):
            flags = _Named()
            _compare_flags(ServerCommand(UnitLaunch(old)), ServerCommand(UnitLaunch(new)), flags)
            flipped = old.after(flags.splices) if flags.splices else old
            if flags.changes and _command_of(flipped) == _command_of(new):
                named.changes += flags.changes
                _explain(named, _UNIT_COMMAND, self._bad, self._good)
        rest = self._rest(self._bad, named, is_script=False)
        self._offer([*named.changes, *self._as_text(rest, is_script=False)])

    def _by_text(self, is_script: bool, is_good: Callable[[str], bool]) -> list[_Change]:
        """Many small replacements or, if they do not give a text that `is_good`, a single one."""
        text = self._bad.text
        splices = self._rest(self._bad, _Named(), is_script)
        if text != self._good.text and not is_good(spliced(text, splices)):
            splices = hunks.separated(text, [hunks.whole(text, self._good.text)], [])
        return list(self._as_text(splices, is_script))

    def _has_good_words(self, text: str) -> bool:
        return not self._rest(Document(text), _Named(), is_script=True)

    def _rest(self, bad: Document, named: _Named, is_script: bool) -> list[Splice]:
        """The text that still differs, as replacements of text that occurs once."""
        old, new = map(hunks.Side, (bad.text, self._good.text), named.explained)
        return hunks.separated(bad.text, [*hunks.differences(old, new, is_script)], named.splices)

    def _as_text(self, splices: Sequence[Splice], is_script: bool) -> Iterator[_Change]:
        text = self._bad.text
        for splice in splices:
            find = text[splice.start : splice.end]
            # The name that makes it a secret may stand just before the text that differs.
            start = 0 if is_script else self._bad.line_start(splice.start)
            lead = text[start : splice.start].split()[-1 if is_script else 0 :]
            secret = names_secret(" ".join([*lead, find, splice.text]))
            form = {"file": self._file, "find": find, "replace": splice.text}
            yield _Change([f"line {self._bad.line_of(splice.start)}"], None, form, secret=secret)

    def _offer(self, changes: Sequence[_Change]) -> None:
        draft = self._draft
        for change in changes:
            label, form, found = change.path[-1], change.form, change.found
            values = [str(form.get(key, "")) for key in ("to", "find", "replace")]
            if change.secret or is_secret(label, found, *values):
                draft.left_out.append(
                    f"{label} differs too, but may hold a secret and is left out."
                )
            elif not all(map(fits_a_plan, [*values, *change.path])) or form.get("find") == "":
                draft.left_out.append(f"{label} differs too, in text that a plan cannot hold.")
            else:
                shown = "" if "find" in form else "absent" if found is None else found or "present"
                shown = "" if names_secret(shown) else shown
                harm = _harm(change)
                draft.offers.append(Offer(label, form, shown, harm, change.name))
                if harm:
                    draft.remarks.append(f"{label} differs too, but is commented out: {harm}.")


def _data_differs(a: str, b: str) -> bool:
    """A second opinion on YAML and JSON, to which an object in a string is not that object."""
    try:
        old, new = ([*yaml.load_all(text, yaml.BaseLoader)] for text in (a, b))
        return old != new and all(isinstance(each, dict | list) for each in (*old, *new))
    except (yaml.YAMLError, RecursionError):
        return False


def _of_key(file: str, difference: listing.Difference, path: Sequence[str] | None) -> _Change:
    key, found, to = difference.key, difference.found, difference.to
    form = {"file": file, "key": key, **_to(to), **({"append": "true"} if found is None else {})}
    path = [*(path or (key.split(".") if isinstance(key, str) else key))[:-1], difference.name]
    # A whole section may hold a secret under a name of its own.
    secret = bool(to and re.search("[:=]", to) and names_secret(to))
    return _Change(path, found, form, name_of(key, path), secret)


def _in_scripts(
    bad: Document, good: Document, picked_by: str | None, toggled: Sequence[object] = ()
) -> _Named:
    """`toggled` are variables that `bad` exports only because a toggle always does."""
    old, new = (ServerCommand(LaunchScript(document, picked_by)) for document in (bad, good))
    named = _Named()
    for name in old.variables | new.variables:
        found, wanted = old.variables.get(name), new.variables.get(name)
        if _NOT_LITERAL.search(wanted or "") or " or " in (found or ""):
            continue
        was_local, is_local = name in old.unexported, name in new.unexported
        if is_local and not was_local and found and name not in toggled:
            continue  # an `env` toggle cannot take an export away
        with suppress(EditError):
            if found != wanted or (was_local and not is_local):
                form = {"env": name, **_to(wanted)}
                named.edits.append(old.edit(form))
                shown = f"{found}, not exported" if found == wanted else found
                named.changes.append(_Change([name], shown, form))
            _explain(named, rf"(?:\bexport +|-e +)?(?<![\w$-]){name}={_SHELL_WORD}", bad, good)
            _explain(named, rf"(?m)\bexport +{name}(?=[ \t]*(?:[;#]|$))", bad, good)
    _compare_flags(old, new, named)
    return named


def _compare_flags(old: ServerCommand, new: ServerCommand, named: _Named) -> None:
    spelled = {*(name for flag in old.flags for name in new.present([flag]))}
    for name in [*old.flags, *(flag for flag in new.flags if flag not in spelled)]:
        found, wanted = (next(map(c.flags.get, c.present([name])), None) for c in (old, new))
        if found != wanted and (_NOT_LITERAL.search(wanted or "") or (found and wanted == "")):
            continue
        with suppress(EditError):
            removals = [each.edit({"flag": name, "remove": "true"}) for each in (old, new)]
            if found != wanted:
                form = {"flag": name, **({} if wanted == "" else _to(wanted))}
                named.edits.append(old.edit(form))
                named.changes.append(_Change([name], found, form))
            for spans, splices in zip(named.explained, removals, strict=True):
                spans += [(splice.start, splice.end) for splice in splices]


def _command_of(unit: Unit) -> object:
    """What a unit runs, whatever the order of its flags."""
    launch = UnitLaunch(unit)
    flags = {launch.server.usual(name): launch.flag_values(name) for name in launch.flag_names()}
    removals = [splice for name in launch.flag_names() for splice in launch.set_flag(name, None)]
    return flags, UnitLaunch(unit.after(removals) if removals else unit).words()


def _explain(named: _Named, pattern: str, *documents: Document) -> None:
    for spans, document in zip(named.explained, documents, strict=True):
        spans += [found.span() for found in re.finditer(pattern, document.text)]


def _harm(change: _Change) -> str:
    """Why the good copy's value should not be tried unasked, or nothing."""
    form = change.form
    if "find" in form:
        old, new = (_switches_in(str(form[key])) for key in ("find", "replace"))
        states = {name: new.get(name, not old.get(name)) for name in old | new}
        harms = (risks.harm_of([n], on) for n, on in states.items() if old.get(n) != new.get(n))
        return next(filter(None, harms), "")
    if "remove" in form:
        was_on = state_of(change.found or "")
        return risks.harm_of(change.path, was_on is False)
    state = state_of(str(form["to"])) if form.get("to") else True
    if state is None and change.found is not None:
        return ""  # from one value to another, which says nothing of a direction
    return risks.harm_of(change.path, state is not False)


def _switches_in(text: str) -> dict[str, bool]:
    """The flags, and the names with an on/off value, in a stretch of text."""
    states = dict.fromkeys(re.findall(r"(?<!\S)--[\w-]+", text), True)
    pairs = re.findall(r"""(?<![\w-])(?=([\w-]+)["']?[ \t=:]+["']?(\w+))""", text)
    return states | {name: on for name, value in pairs if (on := state_of(value)) is not None}


def _to(value: str | None) -> Form:
    return {"remove": "true"} if value is None else {"to": value}
