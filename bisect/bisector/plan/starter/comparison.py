"""Makes one toggle for each difference between a bad copy of a file and a good one."""

import re
from collections import Counter
from contextlib import suppress

from bisector.editing import keylines
from bisector.editing.document import Document, EditError, Splice
from bisector.editing.keyfile import list_keys, set_key
from bisector.editing.script.launch import LaunchScript
from bisector.plan.starter import hunks
from bisector.plan.starter.draft import Draft, Form, Offer, is_secret, names_secret
from bisector.plan.starter.units import Unit

_NOT_LITERAL = re.compile(r"[$`*]| or |^~")
_SHELL_WORD = r"""(?:"[^"]*"|'[^']*'|[^\s;&|)])*"""
_NESTING = re.compile(r"^\[|^[ \t]+[^\s#;]", re.MULTILINE)


class Comparison:
    """Named settings come first, as they read best; `finish` covers what they leave."""

    def __init__(self, draft: Draft, file: str, bad: Document, good: Document) -> None:
        self._draft = draft
        self._file = file
        self._documents = [Document(each.text.replace("\r\n", "\n")) for each in (bad, good)]
        self._explained: list[list[hunks.Span]] = [[], []]
        self._taken: list[Splice] = []
        self._is_script = False

    def keys(self) -> None:
        bad, good = self._documents
        listed = [list_keys(document) for document in self._documents]
        counts = [Counter(setting.key for setting in settings) for settings in listed]
        old, new = ({setting.key: setting for setting in settings} for settings in listed)
        # In a file with sections or blocks, a line that is added must go in the right one.
        flat = not any(
            _NESTING.search(text) or keylines.has_directives(text) or keylines.is_json(text)
            for text in (bad.text, good.text)
        )
        for key in old | new:
            pair = (old.get(key), new.get(key))
            if any(count[key] > 1 for count in counts) or not (flat or all(pair)):
                continue
            if any(setting and setting.block for setting in pair):
                continue
            found, wanted = (setting.value if setting else None for setting in pair)
            for spans, setting in zip(self._explained, pair, strict=True):
                if setting:
                    whole = (setting.start, setting.end)
                    spans.append(whole if flat else (setting.key_end, setting.value_end))
            if found != wanted:
                self._taken += set_key(bad, key, wanted, append=True)
                extra = {"append": "true"} if found is None else {}
                self._offer(key, found, {"file": self._file, "key": key, **_to(wanted), **extra})

    def script(self, command: str | None) -> None:
        self._is_script = True
        try:
            scripts = [LaunchScript(document, command) for document in self._documents]
        except EditError:
            return
        for name in dict.fromkeys(name for script in scripts for name in script.env_names()):
            with suppress(EditError):
                self._variable(name, scripts)
        for name in dict.fromkeys(name for script in scripts for name in script.flag_names()):
            with suppress(EditError):
                self._flag(name, scripts)

    def unit(self) -> None:
        old, new = (Unit.parse("", document.text).environment for document in self._documents)
        for name in old | new:
            if old.get(name) != new.get(name):
                self._offer(name, old.get(name), {"env": name, **_to(new.get(name))})
        self._explain(r"(?m)^[ \t]*Environment=(?:.*\\\n)*.*")

    def finish(self) -> None:
        bad, good = (
            hunks.Side(document.text, spans)
            for document, spans in zip(self._documents, self._explained, strict=True)
        )
        changes = list(hunks.differences(bad, good, self._is_script))
        for change in changes:
            others = [*self._taken, *(other for other in changes if other != change)]
            edit = hunks.anchored(bad.text, change, others)
            self._taken.append(edit)
            line = self._documents[0].line_of(change.start)
            form = {
                "file": self._file,
                "find": bad.text[edit.start : edit.end],
                "replace": edit.text,
            }
            # The name that makes it a secret may stand just before the text that differs.
            start = 0 if self._is_script else self._documents[0].line_start(change.start)
            lead = bad.text[start : change.start].split()[-1 if self._is_script else 0 :]
            secret = names_secret(" ".join([*lead, form["find"], edit.text]))
            self._offer(f"line {line}", None, form, secret)

    def _variable(self, name: str, scripts: list[LaunchScript]) -> None:
        found, wanted = (script.read_env(name) for script in scripts)
        if _NOT_LITERAL.search(wanted or "") or " or " in (found or ""):
            return
        if found != wanted:
            self._taken += scripts[0].set_env(name, wanted)
            self._offer(name, found, {"env": name, **_to(wanted)})
        self._explain(rf"(?:\bexport +|-e +)?(?<![\w$-]){name}={_SHELL_WORD}")

    def _flag(self, name: str, scripts: list[LaunchScript]) -> None:
        found, wanted = (script.read_flag(name) for script in scripts)
        if found != wanted and (_NOT_LITERAL.search(wanted or "") or (found and wanted == "")):
            return
        removals = [script.set_flag(name, None) for script in scripts]
        if found != wanted:
            bare = wanted == ""
            self._taken += scripts[0].add_flag(name) if bare else scripts[0].set_flag(name, wanted)
            self._offer(name, found, {"flag": name, **({} if bare else _to(wanted))})
        for spans, splices in zip(self._explained, removals, strict=True):
            spans += [(splice.start, splice.end) for splice in splices]

    def _explain(self, pattern: str) -> None:
        for spans, document in zip(self._explained, self._documents, strict=True):
            spans += [found.span() for found in re.finditer(pattern, document.text)]

    def _offer(self, label: str, found: str | None, form: Form, secret: bool = False) -> None:
        values = [form.get(key) for key in ("to", "find", "replace")]
        if secret or is_secret(label, found, *values):
            self._draft.left_out.append(
                f"{label} differs too, but may hold a secret and is left out."
            )
        elif any(re.search("\\$\\{\\{|[\ud800-\udfff]", value or "") for value in values):
            self._draft.left_out.append(f"{label} differs too, in text that a plan cannot hold.")
        else:
            shown = "" if "find" in form else "absent" if found is None else found or "present"
            self._draft.offers.append(Offer(label, form, shown))


def _to(value: str | None) -> Form:
    return {"remove": "true"} if value is None else {"to": value}
