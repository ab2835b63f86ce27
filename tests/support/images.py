"""The file systems of container images, made of this machine's own programs. Nothing is pulled."""

import io
import re
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

from tests.support.machine import program

PATH = "/usr/local/bin:/usr/bin:/usr/sbin:/bin"
_NOT_NEEDED = re.compile(
    r"/(?:test|site-packages|dist-packages|idlelib|tkinter|ensurepip|lib2to3|distutils|pydoc_data"
    r"|config-[^/]*)/|\.opt-\d\.pyc$|/_(?:tkinter|test|sqlite|curses|dbm|gdbm)[^/]*\.so$"
)


def root_archive(*programs, files=None, python=False):
    """A tar archive of BusyBox, these programs and their libraries.

    `files` are more, each by its path in the image. With `python` it has this Python as `python3`.
    """
    busybox = program("busybox")
    copied = {"/bin/busybox": busybox, **{f"/usr/bin/{name}": program(name) for name in programs}}
    links = {f"/bin/{name}": "busybox" for name in _output(busybox, "--list").split()}
    if python:
        real, library = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
        needed = (p for p in library.rglob("*") if p.is_file() and not _NOT_NEEDED.search(str(p)))
        copied |= {str(path): str(path) for path in (real, *needed)}
        links["/usr/local/bin/python3"] = str(real)
    linked = [path for path in copied.values() if path.endswith(".so") or "bin/" in path]
    libraries = re.findall(r"(/\S+) \(0x", _output("ldd", *linked))
    copied |= {path: path for path in libraries}

    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w", dereference=True, format=tarfile.GNU_FORMAT) as tar:
        _add(tar, "/tmp", type=tarfile.DIRTYPE, mode=0o1777)
        for name, source in copied.items():
            tar.add(source, name.lstrip("/"))
        for name in links.keys() - copied.keys():
            _add(tar, name, type=tarfile.SYMTYPE, linkname=links[name])
        for name, text in {"/etc/passwd": "root:x:0:0::/:/bin/sh\n", **(files or {})}.items():
            _add(tar, name, text.encode(), mode=0o755)
    return data.getvalue()


def _add(tar, name, content=b"", **attributes):
    entry = tarfile.TarInfo(name.lstrip("/"))
    for key, value in {"size": len(content), **attributes}.items():
        setattr(entry, key, value)
    tar.addfile(entry, io.BytesIO(content))


def _output(*argv):
    return subprocess.run(argv, capture_output=True, text=True, timeout=120).stdout
