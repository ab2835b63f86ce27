"""A kind of toggle for bisect: another release of a pip package.

The package as found is never touched. The other release is installed in a folder of its own, which
a `.pth` file puts first on Python's path. So the undo needs neither pip nor an index, and works
however far an install had got.
"""

import json
import posixpath
import re
from dataclasses import dataclass
from typing import ClassVar, Self

from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from bisector.kinds import (
    DEFAULT_TIMEOUT,
    PLACE,
    TO,
    Change,
    EditError,
    Effect,
    Exec,
    Field,
    Keys,
    Originals,
    Reversible,
    Setting,
    Target,
    ToggleContext,
    schema,
)

# Runs in the service's Python. It looks past our folder, which is in use after `bisect apply`.
_INSPECT = """
import json, sys, sysconfig
from importlib.metadata import distributions
package, folder = sys.argv[1:]
path = [each for each in sys.path if each and not each.endswith(folder)]
versions = [each.version for each in distributions(name=package, path=path)]
print(json.dumps([sysconfig.get_path("purelib"), versions[0] if versions else None]))
"""


@dataclass(frozen=True)
class PipChange(Change):
    """The change that `{pip: PACKAGE, to: VERSION, python: PATH}` makes."""

    keys: ClassVar[Keys] = {
        "pip": schema.text("A package of which the release `to` is tried, and those between."),
        "to": TO,
        "python": schema.text("The Python that the service runs on. It needs pip."),
        "wheels": schema.text("A folder that holds the releases, in place of pip's index."),
        **PLACE,
    }
    required = ("to", "python")
    needs_restart = True
    ordered_by = "releases"

    target: Target
    package: str
    to: str
    python: str
    wheels: str | None
    timeout: float

    @classmethod
    def read(cls, entry: Field, context: ToggleContext) -> Self:
        """Reads the toggle's keys. A mistake is reported at its line."""
        return cls(
            context.target,
            entry["pip"].parsed(_package) or "",
            entry["to"].parsed(_version) or "",
            entry["python"].filled() or "",
            entry["wheels"].filled(),
            context.timeout or DEFAULT_TIMEOUT,
        )

    def setting(self, originals: Originals) -> Setting:
        """The installed version, and the releases from there to `to`, nearest first."""
        _, installed = self._inspect(originals)
        found, to = Version(installed), Version(self.to)
        if found == to:
            return Setting(self.package, installed, self.to)
        releases = self._releases(originals)
        if to not in releases:
            offered = ", ".join(map(str, releases[-10:]))
            raise EditError(f"pip finds no {self.package} {to}. The latest are {offered}.")
        between = [each for each in releases if min(found, to) < each < max(found, to)]
        values = (*map(str, sorted(between, reverse=to < found)), self.to)
        return Setting(self.package, installed, self.to, values)

    def effect(self, originals: Originals, value: str | None) -> Effect:
        """Installs the release `value` in our folder, and writes the file that points there."""
        site, installed = self._inspect(originals)
        value = value or self.to
        if Version(value) == Version(installed):
            return Effect()
        place, folder = self.target.place, posixpath.join(site, self._folder)
        file = originals.locate(place, f"{folder}.pth")
        document, release = originals.document(file), f"{self.package}=={value}"
        if document.text:
            raise EditError(
                f"an earlier `bisect apply` left {file.path}. Roll that back, or install its "
                "release with pip and delete the file."
            )
        text = f"# {release}\nimport sys; sys.path.insert(0, {folder!a})\n"
        install = self._pip("install", release, "--no-deps", "--upgrade", "--target", folder)
        remove = Exec(("rm", "-rf", "--", folder), label=f"rm -rf {folder}")
        commands = Reversible(place.host, apply=(install,), revert=(remove,))
        return Effect(file, document.change(0, 0, text), commands=commands)

    @property
    def _folder(self) -> str:
        return f"bisect-pip-{self.package}"

    def _inspect(self, originals: Originals) -> tuple[str, str]:
        """The Python's site-packages, and the version that is installed."""
        place = self.target.place
        argv = (self.python, "-B", "-c", _INSPECT, self.package, self._folder)
        output = originals.output(place.host, Exec(argv, place.dir, label=self.python))
        site, installed = json.loads(output.splitlines()[-1])
        if installed is None:
            raise EditError(f"{self.package} is not installed for {self.python}. Check both names.")
        return site, installed

    def _releases(self, originals: Originals) -> list[Version]:
        """Those that pip could install, oldest first."""
        early = ["--pre"] if Version(self.to).is_prerelease else []
        query = self._pip("index", "versions", self.package, *early)
        listed = re.search(
            "^Available versions: (.+)", originals.output(self.target.place.host, query), re.M
        )
        if not listed:
            raise EditError(f"`{query.label}` listed no releases. Run it by hand to see why.")
        return sorted(map(Version, listed[1].split(", ")))

    def _pip(self, *arguments: str) -> Exec:
        source = ("--no-index", "--find-links", self.wheels) if self.wheels else ()
        quietly = ("--disable-pip-version-check", "--no-input")
        return Exec(
            (self.python, "-m", "pip", *arguments, *source, *quietly),
            self.target.place.dir,
            timeout=self.timeout,
            label=" ".join(["pip", *arguments, *source]),
        )


def _package(text: str) -> str:
    try:
        return canonicalize_name(text, validate=True)
    except InvalidName:
        raise ValueError("Give the package's name alone, and its version in `to`.") from None


def _version(text: str) -> str:
    try:
        return str(Version(text))
    except InvalidVersion:
        raise ValueError("Give one release, as in 1.4.2.") from None
