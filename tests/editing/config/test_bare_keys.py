"""Keys that are no paths, in files whose names say nothing of their format."""

import pytest

from bisector.editing.config.file import ConfigFile
from bisector.editing.document import Document, EditError

# The text with «the value» marked, and its key.
VALUES = [
    ("# maxmemory 1\nmaxmemory-policy x\nmaxmemory «2mb»\n", "maxmemory"),
    ("save «900 1 300 10»", "save"),
    ('requirepass «"a # b"»\n', "requirepass"),
    ("http {\n\tgzip   «on»;  # yes; really\n}\n", "gzip"),
    ("events { worker_connections «64»; multi_accept on; }\n", "worker_connections"),
    ("http {\n  server { listen 80; root «/srv»; }\n}\n", "root"),
    ('pid a;\nadd_header «X "a;b" ${c}»;\n', "add_header"),
    ("#port = 1\nport = «5432»\t\t# (needs restart)\n", "port"),
    ("work_mem = «'4MB'»#tight\n", "work_mem"),
    ("defaults\n    timeout client 1s\n    timeout  connect «5s»\n", "timeout connect"),
    ("frontend f\n  bind «:80»\n  http-request deny if { path /x }\n", "bind"),
    ("[a]\n; size = 1\nsize = «2» ; why\n", "size"),
    ("max log size = 50\nmax = «1»\n", "max"),
    ("max log size = «50»\n", "max log size"),
    ("a:\n  b: «it's» # note\n  c: |\n    b: 2\n", "b"),
    ("list:\n  - name: «x»\n    size: 1\n", "name"),
    ("environment:\n  - MODE=«fast»\n", "MODE"),
    ('text = """\nsize = 1\n"""\n"size" = «[1, 2]»\n', "size"),
    ("export URL=«http://a.example/#top;x»\n", "URL"),
    ("A=«»\nB=1\n", "A"),
    ("net.ipv4.tcp_syncookies=«1»\nnet.ipv4.tcp=0\n", "net.ipv4.tcp_syncookies"),
    ("[Service]\nEnvironment=A=1\nEnvironment=B=«2»\n", "Environment=B"),
    ('{\n  "a": «"x,y"»,\n  "b": 2\n}\n', "a"),
    ('{"a":{"b":«true»},"c":"b"}', "b"),
    ("/*\nsize = 1;\n*/\nsize = «2»; // two\n", "size"),
    ("OPTS = a \\\n  size=1\nsize=«2»\n", "size"),
]


def edited(text, key, value, **options):
    document = Document.decode(text.encode())
    return document.render(ConfigFile.of(document).edit(key, value, **options).splices).decode()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("marked", "key"), VALUES)
def test_only_the_value_changes(marked, key, newline):
    before, value, after = marked.replace("\n", newline).replace("»", "«").split("«")
    document = Document(before + value + after)
    assert ConfigFile.of(document).read(key) == value
    assert ConfigFile.of(document).edit(key, value).splices == ()
    assert edited("\ufeff" + document.text, key, "37") == f"\ufeff{before}37{after}"


@pytest.mark.parametrize(
    ("text", "key", "value", "expected"),
    [
        ("a 1\n  b 2 # why\r\nc 3", "b", None, "a 1\nc 3"),
        ("events { a 1; b 2; }\n", "a", None, "events {  b 2; }\n"),
        ("option httplog\noption redispatch\n", "option httplog", None, "option redispatch\n"),
        ("a 1\n", "b", None, "a 1\n"),
        ("a 1;\n", "a", "2;", "a 2;\n"),
        ("a:\nb: 1\n", "a", "2", "a: 2\nb: 1\n"),
        ("a = # none\n", "a", "2", "a = 2 # none\n"),
        ("skip-dns\nb = 1\n", "skip-dns", "0", "skip-dns = 0\nb = 1\n"),
        ("A=1\n", "A", "", "A=\n"),
    ],
)
def test_removals_and_missing_values(text, key, value, expected):
    assert edited(text, key, value) == expected


@pytest.mark.parametrize(
    ("text", "added"),
    [
        ("a 1\n", "k v\n"),
        ("a = 1\r\n", "k = v\r\n"),
        ("export A=1", "\nexport k=v\n"),
        ("a: 1\n", "k: v\n"),
        ("pid   x;\n", "k v;\n"),
        ("#port = 1\n", "k = v\n"),
        ("", "k v\n"),
    ],
)
def test_an_appended_line_has_the_files_style(text, added):
    assert edited(text, "k", "v", append=True) == text + added


@pytest.mark.parametrize(
    ("text", "key", "value", "message", "line"),
    [
        ("a 1\nb 1\na 2\n", "a", "3", r"lines 1, 3", 3),
        ("maxmemory 1\n", "maxmemroy", "3", "Did you mean 'maxmemory'", None),
        ("# a 1\n", "a", "3", "append: true", None),
        ("a 1\n", "a", "2\nb 3", "line break", None),
        ("pid x;\nhttp {\n}\n", "http", "1", "block", 2),
        ("a = {\n  b = 1\n}\n", "a", None, "several lines", 1),
    ],
)
def test_refusals(text, key, value, message, line):
    with pytest.raises(EditError, match=message) as refusal:
        edited(text, key, value)
    assert refusal.value.line == line
