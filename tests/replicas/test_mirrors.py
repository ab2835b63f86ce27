"""The private view of a folder that a keeper builds for a replica."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from bisector.remote.keeper import mirrors
from bisector.remote.keeper.messages import Mirror


def test_edited_files_are_copies_under_each_of_their_names_and_the_rest_are_links(tmp_path):
    app, root = tmp_path / "srv/app", tmp_path / "mirror"
    for name in ("v2/app.conf", "v2/other.conf", "data.db", "app.log", "../lib/x.py"):
        (app / name).parent.mkdir(parents=True, exist_ok=True)
        (app / name).write_text(name)
    (app / "current").symlink_to(app / "v2")
    names = (f"{app}/v2/app.conf", f"{app}/current/app.conf")

    mirrors.make(Mirror((str(app),), {names[0]: names}, (f"{app}/app.log",)), str(root))

    view = Path(f"{root}{app}")
    (view / "v2/app.conf").write_text("flipped")
    assert (view / "current/app.conf").read_text() == "flipped"
    assert (app / "v2/app.conf").read_text() == "v2/app.conf"
    for name in ("current/other.conf", "data.db", "../lib/x.py"):
        assert (view / name).samefile(app / name)
    assert not (view / "app.log").exists()


def test_a_program_that_looks_beside_itself_finds_the_copy(tmp_path):
    app, root = tmp_path / "app", tmp_path / "mirror"
    (app / "src/web").mkdir(parents=True)
    (app / "settings.py").write_text("CACHE = 1")
    (app / "main.py").write_text("import settings; print(settings.CACHE)")
    beside = "import sys; print(open(sys.path[0] + '/../../settings.py').read())"
    (app / "src/web/serve.py").write_text(beside)
    edited = f"{app}/settings.py"

    mirrors.make(Mirror((str(app),), {edited: (edited,)}), str(root))

    Path(f"{root}{edited}").write_text("CACHE = 0")
    run = partial(subprocess.check_output, cwd=f"{root}{app}", text=True)
    printed = [run([sys.executable, "-S", name]) for name in ("main.py", "src/web/serve.py")]
    assert printed == ["0\n", "CACHE = 0\n"]
