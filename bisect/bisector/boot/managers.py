"""Turns flips that edit no file of the user's into what each service's manager takes."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bisector.boot.originals import HostOriginals
from bisector.boot.setup import Setup
from bisector.editing.document import EditError, Splice
from bisector.editing.unit.files import Unit
from bisector.plan.plan import Plan
from bisector.toggles.launch import edited_command
from bisector.toggles.toggle import Effect, FileId, Target


def hand_to_managers(
    plan: Plan,
    originals: HostOriginals,
    setup: Setup,
    effects: Mapping[Target, Sequence[Effect]],
    in_place: Mapping[FileId, Sequence[Splice]],
) -> Setup:
    """Puts `effects` and each service's variables into a drop-in, or into its start command.

    `in_place` are the boot's other edits. A drop-in repeats those that it would otherwise hide.
    """
    files, env = dict(setup.files), dict(setup.env)
    starts, drop_ins = {}, {}
    for target, mine in effects.items():
        if mine and (command := originals.command(target)):
            splices = [splice for effect in mine for splice in effect.splices]
            starts[str(target.service)] = edited_command(command, splices)
        elif mine and (unit := originals.loaded_unit(target)):
            path = plan.services[str(target.service)].manager.env_file()
            drop_ins[target.service] = _drop_in(unit, str(path), target, mine, in_place)
    for name, service in plan.services.items():
        if (name in env or name in drop_ins) and (path := service.manager.env_file()):
            file = originals.locate(service.place, path)
            variables = service.manager.env_text(env.pop(name)) if name in env else ""
            added = (variables + drop_ins.get(name, "")).encode(errors="surrogateescape")
            found = originals.files[file]  # an earlier fix may have left one
            files[file] = found + b"\n" + added if found else added
    return replace(setup, files=files, env=env, starts=starts)


def _drop_in(
    unit: Unit,
    path: str,
    target: Target,
    effects: Sequence[Effect],
    in_place: Mapping[FileId, Sequence[Splice]],
) -> str:
    def edited(more: Sequence[Effect]) -> Unit:
        return unit.edited(
            lambda file: [
                *in_place.get(FileId(target.place.host, file.path), ()),
                *(s for e in more if e.file and e.file.path == file.path for s in e.splices),
            ]
        )

    for effect in effects:
        own = effect.file.path if effect.file else ""
        if own.endswith(".conf") and posixpath.basename(own) > posixpath.basename(path):
            raise EditError(
                f"systemd reads this drop-in after {posixpath.basename(path)}, so it would win. "
                f"Give {target.service} `launch: {{file: {own}}}`, to edit it in place."
            )
    return edited(()).drop_in(edited(effects))
