"""Which toggles are never flipped together."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from itertools import combinations

from bisector.boot.setup import within
from bisector.boot.survey import Surveyed
from bisector.editing.document import Splice, overlap
from bisector.toggles.toggle import FileId


def conflicts(toggles: Mapping[str, Surveyed]) -> dict[str, frozenset[str]]:
    """Those that say so, that change one setting, or whose edits overlap."""
    by_setting: dict[Hashable, list[str]] = defaultdict(list)
    by_file: dict[FileId, list[tuple[str, tuple[Splice, ...]]]] = defaultdict(list)
    for name, surveyed in toggles.items():
        parts = zip(surveyed.toggle.changes, surveyed.settings, surveyed.effects, strict=True)
        for change, setting, effect in parts:
            if setting.is_name:
                where = effect.file or change.target
                by_setting[setting.tree or (where, setting.identity or setting.label)].append(name)
            if effect.file and effect.splices:
                by_file[effect.file].append((name, effect.splices))
    pairs = [(name, other) for name, s in toggles.items() for other in s.toggle.conflicts]
    pairs += [pair for names in by_setting.values() for pair in combinations(names, 2)]
    for file, edits in by_file.items():
        pairs += [(a, b) for (a, one), (b, two) in combinations(edits, 2) if overlap(one, two)]
        # At another revision the file may not be what its edits were made for.
        checkouts = [n for n, s in toggles.items() if any(within(file, tree) for tree in s.trees)]
        pairs += [(checkout, name) for checkout in checkouts for name, _ in edits]
    found: dict[str, set[str]] = {name: set() for name in toggles}
    for a, b in pairs:
        if a != b and a in found and b in found:
            found[a].add(b)
            found[b].add(a)
    return {name: frozenset(others) for name, others in found.items()}
