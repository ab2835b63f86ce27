"""Opens the launch script that `env` and `flag` changes edit."""

from functools import lru_cache

from bisector.editing.document import Document
from bisector.editing.script.launch import LaunchScript
from bisector.toggles.toggle import FileId, Ground, Target


def launch_script(ground: Ground, target: Target) -> tuple[FileId, LaunchScript]:
    assert target.launch is not None
    file, document = ground.file(target.place, target.launch.file)
    return file, _parsed(document, target.launch.command)


@lru_cache(maxsize=32)
def _parsed(document: Document, command: str | None) -> LaunchScript:
    return LaunchScript(document, command)
