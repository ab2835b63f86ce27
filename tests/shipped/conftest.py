import shutil

import pytest

from bisector.model.shipped import shipped
from tests.support.cli import bisect
from tests.support.machine import processes_in


class Plans:
    """A copy of the shipped plans, run on ports of the test's own."""

    def __init__(self, home, port, source=None):
        self.home, self.folder, self.port = home, home / "plans", port
        shutil.copytree(source or shipped("plans"), self.folder)
        self._files = self.files()

    def edit(self, name, old, new):
        """Changes a file, which is then as found."""
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))
        self._files = self.files()

    def drop_the_flagships_trigger(self):
        """Narrowing it takes many runs, and is the same whatever the site or the fault."""
        self.edit("dsv4_corruption.yaml", "  concurrency: {var:", "  # concurrency: {var:")

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def run(self, name, *arguments, ports=("router", "prefill", "decode"), command="run"):
        settings = [word for each in ports for word in ("--set", f"{each}_port={self.port()}")]
        seed = ("--seed", 1) if command == "run" else ()
        return self.bisect(command, f"plans/{name}.yaml", "--json", *seed, *settings, *arguments)

    def bisect(self, *arguments):
        return bisect(*arguments, cwd=self.home)

    def assert_as_found(self):
        assert self.files() == self._files
        assert processes_in(self.home) == []


@pytest.fixture
def plans(tmp_path, port):
    return Plans(tmp_path, port)
