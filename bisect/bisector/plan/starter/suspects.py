"""Offers a profile's suspects as toggles, in the spelling of the server's release."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from bisector.plan.starter.command import ServerCommand
from bisector.plan.starter.draft import Draft, Form, Offer
from bisector.plan.starter.endpoint import Endpoint
from bisector.plan.starter.machine import Machine
from bisector.plan.starter.profile import Flip, JsonValue, Profile, release

# Where an installation's metadata lies, below its prefix. The glob is the shell's.
_INSTALLED = """
program=$(command -v -- "$1") && prefix=${program%/*}/.. || exit
ls -d "$prefix"/lib/python3*/*-packages/"$2"-[0-9]*.dist-info "$prefix/conda-meta/$2"-[0-9]*.json
"""
_ACTIVATES = re.compile(r"(?m)^[ \t]*(?:source|\.)[ \t]+[\"']?([^\s\"';]+)/activate\b")
_SWITCHES_ENVIRONMENT = re.compile(r"\b(?:activate|module load|PATH=|uv run|docker|podman)")

# Of several cures, a campaign prefers one from an earlier hypothesis. So the costly come last.
_HYPOTHESES = {
    "defaults": "an optimisation that is on by default is faulty",
    "launch": "a setting that the launch chose is at fault",
    "costly": "a main feature is at fault, which costs much speed to turn off",
}


def _tagged(profile: Profile, text: str) -> list[str]:
    pattern = rf"{re.escape(profile.package)}[\w-]*:(?:[a-z-]+-)?[vb]?(\d+(?:\.\d+)*)"
    return re.findall(pattern, text) if profile.package else []


def release_in_tag(profile: Profile, image: str) -> Version | None:
    """The release that an image's name gives, if it gives one."""
    return next(map(release, _tagged(profile, image)), None)


def find_release(
    profile: Profile, command: ServerCommand, machine: Machine, folder: str
) -> Version | None:
    """The release in the image's tag, or installed beside the program, which is not run."""
    package = re.escape(profile.package)
    if not package:
        return None
    seen = _tagged(profile, " ".join(command.words))
    program = command.program
    if not seen and program:
        activated = [command.literal(path) for path in _ACTIVATES.findall(command.text)]
        if "/" in program:
            program = posixpath.join(folder, program)
        elif len(activated) == 1 and activated[0]:
            program = posixpath.join(folder, activated[0], program)
        elif _SWITCHES_ENVIRONMENT.search(command.text):
            return None  # our PATH is not the one that the server is found on
        listing = machine.output("sh", "-c", _INSTALLED, "sh", program, profile.package)
        seen = re.findall(rf"/{package}-(\d+(?:\.\d+)*)", listing)
    return release(seen[0]) if len(set(seen)) == 1 else None


class Suspects:
    """Adds one profile's suspects to a draft. `known` is the server's release, if it is known."""

    def __init__(
        self, profile: Profile, command: ServerCommand, endpoint: Endpoint, known: Version | None
    ) -> None:
        self._profile = profile
        self._command = command
        self._endpoint = endpoint
        self._known = known
        self._releases = self._possible_releases()

    def add_to(self, draft: Draft) -> None:
        """Adds the suspects, each in place of the plain toggle for its setting."""
        offers, covered = [], set()
        for name, flips in self._profile.suspects.items():
            if any(map(self._is_off, flips)):
                continue
            flip = max(flips, key=lambda each: len(self._taking(each)))
            if self._taking(flip) and (offer := self._offer(name, flip, flips, draft)):
                offers.append(offer)
                covered |= {offer.label, *self._command.present(flip.replaces)}
        kept = self._command.present(
            (*self._profile.keep, *self._profile.settings.get("tools", ()))
        )
        for offer in draft.offers:
            if offer.label not in covered:
                withheld = "the server needs it" if offer.label in kept else offer.withheld
                offers.append(replace(offer, withheld=withheld, hypothesis="launch"))
        draft.offers, draft.hypotheses = offers, _HYPOTHESES
        draft.remarks.insert(0, self._about())

    def _possible_releases(self) -> Sequence[Version]:
        """The checked releases that the server may be like."""
        checked, known = self._profile.checked, self._known
        if known:
            below = [each for each in checked if each <= known][-1:]
            return sorted({*below, *[each for each in checked if each >= known][:1]})
        signs = self._profile.release_signs
        ranges = [signs[flag] for flag in signs if self._command.present([flag])]
        return [each for each in checked if all(each in span for span in ranges)] or checked

    def _taking(self, flip: Flip) -> list[Version]:
        return [each for each in self._releases if each in flip.releases]

    def _is_off(self, flip: Flip) -> bool:
        found = self._command.setting(flip.names)
        if flip.remove or flip.only_if_set:
            return found is None or found == flip.to
        if flip.to is None:
            return found is not None
        return found in (flip.to, "")  # bare, where it takes a value: an older release's flag

    def _offer(self, name: str, flip: Flip, flips: Sequence[Flip], draft: Draft) -> Offer | None:
        command = self._command
        label = next(iter(command.present(flip.names)), flip.names[0])
        own = {"flag" if flip.is_flag else "env": label}
        own |= {"remove": "true"} if flip.remove else {} if flip.to is None else {"to": flip.to}
        others = command.present((*flip.replaces, *flip.also_remove))
        parts = [*({"flag": flag, "remove": "true"} for flag in others), own]
        if refusal := next(filter(None, map(command.refusal, parts)), ""):
            draft.left_out.append(f"{label} is left out {refusal}")
            return None
        # A server ignores a variable that it does not know, but a flag stops it.
        rejecting = [each for each in self._releases if each not in flip.releases]
        withheld = ""
        if rejecting and flip.is_flag and not command.present(flip.names):
            doubt = f"not in {self._profile.title} {_listed(rejecting)}"
            if all(any(each in other.releases for other in flips) for each in rejecting):
                draft.remarks.append(f"{label} is {doubt}. For that, draft again with --release.")
            else:
                withheld = doubt
        form: Form = {"all": parts} if others else own
        is_chosen = flip.remove or flip.only_if_set
        hypothesis = "costly" if flip.costly else "launch" if is_chosen else "defaults"
        return Offer(label, form, "", withheld, name, self._check(flip, draft), hypothesis)

    def _check(self, flip: Flip, draft: Draft) -> Form | None:
        proof = flip.read_back
        if isinstance(proof, JsonValue):
            expect = {"equals": proof.equals}
            return {**self._endpoint.get(proof.url), "json": proof.json, "expect": expect}
        if proof is None or "commands" in draft.manager:  # whose log is not known
            return None
        # A share, so that a log without the line gives `unknown` and not `fail`.
        return {
            "log": draft.name,
            "of": proof.line,
            "share": proof.has,
            "expect": {"at_least": "1"},
        }

    def _about(self) -> str:
        profile, known = self._profile, self._known
        about = f"The profile of {profile.title} was checked against {_listed(profile.checked)}."
        if known is None:
            return f"{about} The server's release was not found; --release names it."
        doubt = "" if known in profile.checked else ", which is not one of them"
        return f"{about} The server is {known}{doubt}."


def _listed(releases: Sequence[Version]) -> str:
    return ", ".join(map(str, releases))
