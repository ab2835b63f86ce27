"""The private view of a folder that a keeper builds for a replica."""

from pathlib import Path

from bisector.remote.keeper import mirrors
from bisector.remote.keeper.messages import Mirror


def test_edited_files_are_copies_under_each_of_their_names_and_the_rest_are_links(tmp_path):
    app, root = tmp_path / "srv/app", tmp_path / "mirror"
    for name in ("v2/app.conf", "v2/other.conf", "run.sh", "app.log", "../lib/x.py"):
        (app / name).parent.mkdir(parents=True, exist_ok=True)
        (app / name).write_text(name)
    (app / "current").symlink_to(app / "v2")
    names = (f"{app}/v2/app.conf", f"{app}/current/app.conf")

    mirrors.make(Mirror((str(app),), {names[0]: names}, (f"{app}/app.log",)), str(root))

    view = Path(f"{root}{app}")
    (view / "v2/app.conf").write_text("flipped")
    assert (view / "current/app.conf").read_text() == "flipped"
    assert (app / "v2/app.conf").read_text() == "v2/app.conf"
    for name in ("current/other.conf", "run.sh", "../lib/x.py"):
        assert (view / name).samefile(app / name)
    assert not (view / "app.log").exists()
