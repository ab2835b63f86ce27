"""What each kind of key does to each format, byte for byte."""

import pytest

from bisector.editing.config.file import ConfigFile
from bisector.editing.document import Document, EditError

MODELS = """\
engine:
  modelSpec:
  - name: prefill
    vllmConfig: {enablePrefixCaching: true}
  - name: decode.v1
    vllmConfig:
      enablePrefixCaching: «true→false»  # why
"""
POD = """\
kind: Service
metadata: {name: chat}
---
kind: Deployment
spec:
  containers:
    - name: chat
"""
SHARED = "base: &b\n  cache: true\n  pool: {size: 1}\n"
NGINX = "events {}\nhttp {\n  upstream api {\n    server 10.0.0.1:80;\n"
HAPROXY = "global\n  maxconn 9\ndefaults\n  timeout client 1s\n"
UNIT = "[Service]\nExecStart=/bin/a \\\n  --size=1\n"

# The file's name, its text with each change marked «before→after», the key, and the value.
SET = [
    ("a.yaml", "front:\n  cache: true\nback:\n  cache: «true→false»\n", "back.cache", "false"),
    ("a.yaml", MODELS, "modelSpec.name=decode.v1.vllmConfig.enablePrefixCaching", "false"),
    ("a.yaml", MODELS, "1.vllmConfig.enablePrefixCaching", "false"),
    ("a.yaml", MODELS, ("name=decode.v1", "vllmConfig", "enablePrefixCaching"), "false"),
    ("a.yaml", "a:\n  b: 1\nc:\n  a.b: «1→2»\n", "a.b", "2"),
    ("a.yaml", "a:\n  b: «1→2»\nc:\n  a.b: 1\n", ("a", "b"), "2"),
    ("a.yaml", "size: «1→2»\nback:\n  size: 1\n", "size", "2"),
    ("a.yaml", "a: 1\n---\na: «1→2»\n", "1.a", "2"),
    ("a.toml", 'gpus = "«0,1→0»"\n', "gpus", "0"),
    ("a.yaml", 'tag: "«1.9.2→1.10»"\n', "tag", "1.10"),
    ("a.json", '{"sameSite": "«Lax→None»"}', "sameSite", "None"),
    ("a.py", 'MODE = «"lax"→None»\n', "MODE", "None"),
    ("a.yaml", 'kind: ConfigMap\ndata:\n  MODE: "«auto→0»"\n', "MODE", "0"),
    ("a.yaml", 'kind: ConfigMap\ndata:\n  MODE: «auto→"0"»\n', "MODE", "0"),
    ("a.yaml", 'kind: Other\ndata:\n  MODE: «"auto"→0»\n', "MODE", "0"),
    ("nginx.conf", "http { gzip «on→off»; }\n", "gzip", "false"),
    ("redis.conf", "activedefrag «no→yes»\n", "activedefrag", "true"),
    ("a.yaml", POD + "      image: «a→b»\n", "name=chat.image", "b"),
    ("a.yaml", POD + "  replicas: «1→2»\n", "kind=Deployment.spec.replicas", "2"),
    ("a.yaml", "a: &x !!str «1→2»\n", "a", "2"),
    ("a.yaml", "a: &x 1\nb: «*x→2»\n", "b", "2"),
    ("a.yaml", SHARED + "one:\n  <<: *b\n«→  cache: false\n»", "one.cache", "false"),
    ("a.yaml", SHARED + "one:\n  <<: *b\n«→  pool:\n    size: 2\n»", "one.pool.size", "2"),
    ("a.yaml", SHARED + "one: «*b→{cache: false, pool: {size: 1}}»\n", "one.cache", "false"),
    ("a.yaml", "a: |\n  «one\n  two→three»\nb: 1\n", "a", "three"),
    ("a.yaml", "a:«\n  - 1\n  - 2→ [3]»\nb: 1\n", "a", "[3]"),
    ("a.yaml", "a:«→ 2»  # none\n", "a", "2"),
    ("a.yaml", 'args:\n  - "--slots"\n  - «"4"→"2"»\n', "--slots", "2"),
    ("a.yaml", 'args: [--dtype, «auto→"16"»]\n', "args.--dtype", "16"),
    ("a.yaml", "args: [«--max_len=4→--max_len=2»]\n", "--max-len", "2"),
    ("a.yaml", "command: >\n  --slots «4→2»\n  --eager\n", "--slots", "2"),
    ("a.yaml", "args: [-c, \"serve --name «a→'b; c'» --eager\"]\n", "args.--name", "b; c"),
    ("a.yaml", "command: sh -c 'serve --slots «4→2»'\n", "command.--slots", "2"),
    ("a.yaml", "args: [--spec, '{\"n\": «5→3»}']\n", "--spec.n", "3"),
    ("a.yaml", 'run: "serve --spec \'{\\"n\\": «5→3»}\'"\n', "--spec.n", "3"),
    ("a.yaml", 'env:\n- name: FUSED\n  value: "«auto→0»"\n', "FUSED", "0"),
    ("a.yaml", 'env:\n- name: FUSED\n  value: "«1→0»"\n', "name=FUSED.value", "0"),
    ("a.yaml", 'environment:\n  - «MODE=fast→"MODE=a: b"»\n', "MODE", "a: b"),
    ("a.yaml", "data:\n  my.cnf: |\n    [a]\n    b = «1→2»\n", "my.cnf.a.b", "2"),
    ("a.yaml", "a: {{ .Values.a }}\n{{- if .b }}\nb: 1\n{{- end }}\nc:\n  d: «1→2»\n", "c.d", "2"),
    ("a.json", '{"a": {"b": 1}, // why\n "c": {"b": «1e+3→2»,},}', "c.b", "2"),
    ("a.json", '{"a": [{"id": 7, "on": «true→false»}]}', "id=7.on", "off"),
    ("a.json.j2", '{"a": {{ a }}, "b": {"a": «1→2»}}', "b.a", "2"),
    ("a.toml", "[a]\nb = 1\n[c]\nd.e = {f = 1, g = «1→2»}\n", "c.d.e.g", "2"),
    ("a.toml", '[[s]]\nname = "a"\nn = 1\n[[s]]\nname = "b"\nn = «1→2»\n', "s.name=b.n", "2"),
    ("a.toml", "[[in.cpu]]\nn = «1→2»\n[[in.disk]]\nn = 1\n", "in.cpu.n", "2"),
    ("a.toml", "a = «[\n  1,\n]→[]»\n", "a", "[]"),
    ("a.ini", "[a]\nb: «1→2»\n[c]\nb: 1\nlong =\n  b: 1\n", "a.b", "2"),
    ("a.conf", "[www]\npm.max = «5→2»\n[api]\npm.max = 5\n", "www.pm.max", "2"),
    ("my.cnf", "[mysqld]\nmax-connections = «5→2»#why\n", "mysqld.max_connections", "2"),
    ("my.cnf", "[mysqld]\nskip-dns«→ = 0»\n!include /a\n", "skip-dns", "0"),
    ("nginx.conf", "http { a { gzip on; } b { gzip «on→off»; } }", "b.gzip", "off"),
    ("site", "server { listen 80; root a; }\nserver { root «a→b»; }\n", "server.1.root", "b"),
    (
        "site",
        "server { root a; }\nserver { listen 443 ssl; root «a→b»; }\n",
        "listen=443.root",
        "b",
    ),
    ("site", "set_header A 1;\nset_header B «''→'b'»;\n", "set_header B", "b"),
    ("site", "a_by_lua_block { x = '}' -- }\n}\ngzip «on→off»;\n", "gzip", "off"),
    ("lb.cfg", HAPROXY + "backend a\n  maxconn «9→2» # why\n", "backend a.maxconn", "2"),
    ("lb.cfg", HAPROXY + "backend a\n  timeout client «1s→2s»\n", "a.timeout client", "2s"),
    ("a.service", UNIT + "Restart=«no→a # b»\n", "Service.Restart", "a # b"),
    ("a.service", UNIT + "Environment=A=«1→2» B=1\n", "Environment=A", "2"),
    ("a.service", UNIT + 'Environment="A=1" "B=«1→x y»"\n', "Service.Environment.B", "x y"),
    ("a.service", UNIT + 'Environment=A=«1→"x y"» B=1\n', "A", "x y"),
    ("a.py", "DB = {'default': {'AGE': «60→0»}, 'b': {'AGE': 1}}\n", "DB.default.AGE", "0"),
    ("a.py", "é = 'é'; DEBUG: bool = «True→False»\n", "DEBUG", "false"),
    ("a.py", "class Dev:\n    N = 1\nclass Live:\n    N = «f(1)→2»\n", "Live.N", "2"),
    ("a.py", "import os\nworkers = «1→os.cpu_count() * 2»\n", "workers", "os.cpu_count() * 2"),
    ("a.py", 'user = «None→"max"»\n', "user", "max"),
    ("a.py", "O['a.b'] = «1→2»\n", ("O", "a.b"), "2"),
    ("jvm.options", "-Xms1g\n-Xmx«3g→2g»\n", "-Xmx", "2g"),
    ("jvm.options", "-XX:«+→-»UseZGC\n", "-XX:+UseZGC", "false"),
    ("jvm.options", "8-13:-XX:Max=«1→2»\n14-:-XX:Max=1\n", "8-13:-XX:Max", "2"),
    ("java.opts", "-Xmx1g -Da.b=«1→2»\n", "-Da.b", "2"),
    ("a.properties", "! a.b=0\na.b = «1 # no comment→2»\n", "a.b", "2"),
    (".env", "A=«1→'x # y'»\n", "A", "x # y"),
    ("postgresql.conf", "libraries = «a→'a,b'»\n", "libraries", "a,b"),
    ("site", "server a:80 weight=«2→3» max_fails=1;\nserver b;\n", "server a:80 weight", "3"),
    ("lb.cfg", HAPROXY + "  server s a:80 maxconn «5→6» inter 2s\n", "server s maxconn", "6"),
    ("lb.cfg", HAPROXY + "backend a\n  timeout client «1s→2s»\n", "backend.a.timeout.client", "2s"),
    ("a.conf.j2", "a «{% if x %}1{% else %}2{% endif %}→3»;\n", "a", "3"),
    ("redis.conf", 'save «""→900 1»\n', "save", "900 1"),
]
REMOVE = [
    ("site", "server a« weight=2→» max_fails=1;\n", "server weight"),
    ("a.yaml", "run: serve« --enable-lora→» model\n", "--enable-lora"),
    ("a.yaml", "b: 1\n«a:\n  - x  # why\n→»", "a"),
    ("a.yaml", "- «name: x\n  →»size: 1\n", "name"),
    ("a.yaml", "a:«\n  b: 1→ {}»\nc: 1\n", "a.b"),
    ("a.yaml", "a: [1, «2, →»3]\n", "a.1"),
    ("a.yaml", 'args:\n«- --slots\n- "4"\n→»- --eager\n', "--slots"),
    ("a.yaml", "command: >\n  --slots 4\n«  --eager\n→»b: 1\n", "--eager"),
    ("a.yaml", "run: |\n  serve \\\n    --a 1« \\\n    --b→»\n  echo done\n", "--b"),
    ("a.yaml", "env:\n«- name: A\n  value: x\n→»- name: B\n  value: y\n", "A"),
    ("a.json", '{\n  "a": 1«,\n  "b": 2→»\n}', "b"),
    ("a.toml", "«[a]\nb = 1\n→»[c]\nd = 1\n«[a.e]\nf = 1\n→»", "a"),
    ("a.py", "APPS = ('a.b',« 'c.d'→»)\n", "APPS.c.d"),
    ("a.py", "if x:\n    «A = 1→pass»\n", "A"),
    ("a.service", UNIT + "Environment=A=1\n«Environment=B=1\n→»", "B"),
    ("nginx.conf", "http {\n«  server {\n    a 1;\n  }\n→»}\n", "server"),
    ("jvm.options", "-Xmx3g\n«-XX:+UseZGC\n→»-Da=1\n", "-XX:+UseZGC"),
    ("jvm.options", "-XX:-UseZGC\n", "-XX:+UseZGC"),
]
APPEND = [
    ("a.yaml", "s:\n  command: s«→ --a»\n  healthcheck: {test: curl --fail}\n", "s.--a", ""),
    ("a.yaml", 'extra:\n  --a: 1\n«→  "--b": 2\n»', "extra.--b", "2"),
    ("a.yaml", 'command: [sh, -c, "serve model«→ --a 1»"]\n', "command.--a", "1"),
    ("a.yaml", "command: [bash, -c]\nargs:\n- serve«→ --a 1»\n", "args.--a", "1"),
    ("a.yaml", "command: sh -c 'serve --b«→ --a 1»'\n", "--a", "1"),
    ("a.yaml", 'c:\n  image: a\n«→  args:\n    - "--a"\n»', "c.args.--a", ""),
    (
        "a.yaml",
        POD + '«→      env:\n        - name: A\n          value: "1"\n»',
        "containers.0.env.A",
        "1",
    ),
    ("lb.cfg", HAPROXY + "«→  timeout queue 2s\n»", ("defaults", "timeout", "queue"), "2s"),
    ("a.yaml", "a:\n    b: 1\n«→    c:\n        d: 2\n»# e\ne: 1\n", "a.c.d", "2"),
    ("a.yaml", "a:\n«→  b: 2\n»c: {}\n", "a.b", "2"),
    ("a.yaml", "a: {«→b: 2»}\n", "a.b", "2"),
    ("a.yaml", "a:\n  b: 1\n«→b: 2\n»", ".b", "2"),
    ("a.yaml", "a:\n  c: 1\n«→  b: 2\n»x:\n  a:\n    b: 1\n", "a.b", "2"),
    ("a.yaml", "node.name: a\n«→http.port: 2\n»", "http.port", "2"),
    ("a.yaml", POD + "      args: [--a«→, --eager»]\n", "name=chat.args.--eager", ""),
    ("a.yaml", 'args: ["--a", "1"«→, "--b", "2"»]\n', "--b", "2"),
    ("a.yaml", "run: |\n  serve \\\n    --a 1«→ \\\n    --b 2» | tee log\n", "run.--b", "2"),
    ("a.yaml", 'env:\n- name: A\n  value: x\n«→- name: B\n  value: "0"\n»', "env.B", "0"),
    ("a.yaml", "environment:\n  - A=1\n«→  - B=0\n»", "environment.B", "0"),
    ("a.yaml", "data:\n  s.yaml: |\n    a:\n      b: 1\n«→      c: 2\n»", "s.yaml.a.c", "2"),
    ("a.yaml", "a:\n«→  c: 2\n»  b: 1\n  {{- toYaml .x | nindent 2 }}\n", "a.c", "2"),
    ("a.json", '{\n  "a": {\n    "b": 1«→,\n    "c": "x"»\n  }\n}\n', "a.c", "x"),
    ("a.toml", '[a]\nb = 1\n«→c = "x"\n»\n[d]\n', "a.c", "x"),
    ("a.toml", "a.b = 1\n«→a.c = 2\n»[d]\n", "a.c", "2"),
    ("a.toml", "[a.b]\nc = 1\n«→\n[a]\nd = 2\n»", "a.d", "2"),
    ("a.toml", "a = 1\n«→\n[b]\nc = 2\n»", "b.c", "2"),
    ("my.cnf", "[mysqld]\na = 1\n«→b = 0\n»\n[client]\nb = 1\n", "mysqld.b", "0"),
    ("my.cnf", "[client]\nb = 1«→\n\n[mysqld]\nskip-dns\n»", "mysqld.skip-dns", ""),
    ("my.cnf.j2", "[a]\n{% if b %}\nb = 1\n{% endif %}\n«→c = 2\n»[d]\n", "a.c", "2"),
    ("php.ini", "[opcache]\n;opcache.jit=0\n«→opcache.enable=1\n»", "opcache.enable", "1"),
    (
        "nginx.conf",
        NGINX + "«→    keepalive 8;\n»  }\n}\n",
        ("http", "upstream api", "keepalive"),
        "8",
    ),
    ("nginx.conf", NGINX + "  }\n«→  proxy_buffering off;\n»}\n", "http.proxy_buffering", "off"),
    ("nginx.conf", "events {«→ a 1; »}\n", "events.a", "1"),
    ("lb.cfg", HAPROXY + "«→  timeout queue 2s\n»backend a\n", "defaults.timeout queue", "2s"),
    ("lb.cfg", "global\n  daemon\n«→  tune.bufsize 9\n»defaults\n", "global.tune.bufsize", "9"),
    ("a.service", UNIT + "«→Nice=5\n»\n[Install]\n", "Service.Nice", "5"),
    ("a.service", UNIT + '«→Environment="A=x y"\n»[Install]\n', "Service.Environment.A", "x y"),
    ("a.py", "D = dict(\n    a=1,\n«→    b=True,\n»)\n", "D.b", "true"),
    ("a.py", "O['a'] = 1\n«→O['b.c'] = 2\n»".replace("'", '"'), "O.b.c", "2"),
    ("jvm.options", "-Xms1g\n«→-Xmx2g\n»", "-Xmx", "2g"),
    ("jvm.options", "-Xms1g\n«→-XX:+UseZGC\n»", "-XX:+UseZGC", "true"),
    ("postgresql.conf", "a = 1\n«→auto_explain.log = on\n»", "auto_explain.log", "on"),
]


def sides(marked):
    before = after = ""
    for piece in marked.split("«"):
        change, _, same = piece.rpartition("»")
        old, _, new = change.partition("→")
        before, after = before + old + same, after + new + same
    return before, after


def edit(name, text, key, value, append=False):
    return ConfigFile.of(Document(text), name).edit(key, value, append=append)


@pytest.mark.parametrize(
    ("name", "marked", "key", "value", "append"),
    [
        *((*case, False) for case in SET),
        *((*case, None, False) for case in REMOVE),
        *((*case, True) for case in APPEND),
    ],
)
def test_only_the_marked_bytes_change(name, marked, key, value, append):
    for newline, encoding in (("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")):
        if "\n" in sides(marked)[0] or newline == "\n":
            before, after = (each.replace("\n", newline).encode(encoding) for each in sides(marked))
            document = Document.decode(before)
            made = ConfigFile.of(document, name).edit(key, value, append=append)
            assert document.render(made.splices) == after


@pytest.mark.parametrize("name", ["a.yaml", "a.json", "a.toml", "a.py", "postgresql.conf", "a.ini"])
@pytest.mark.parametrize(
    ("old", "value", "new"),
    [
        ('"tree"', "hash", '"hash"'),
        ('"1"', "0", '"0"'),
        ('"true"', "false", '"false"'),
        ('"tree"', '"7"', '"7"'),
        ('"auto"', "8", "8"),
        ('"tree"', "tree", '"tree"'),
        ("4", "8", "8"),
    ],
)
def test_a_quoted_value_keeps_its_quotes(name, old, value, new):
    form = {"a.yaml": "k: {}\n", "a.json": '{{"k": {}}}'}.get(name, "k = {}\n")
    if name == "postgresql.conf":
        old, value, new = (each.replace('"', "'") for each in (old, value, new))
    file = ConfigFile.of(Document(form.format(old)), name)
    assert file.edited([("k", value)]) == form.format(new)


@pytest.mark.parametrize(
    ("name", "text", "value", "expected"),
    [
        ("a.yaml", "k: a\n", "x\nother: 1", 'k: "x\\nother: 1"\n'),
        ("a.yaml", "k: a\n", "*x", 'k: "*x"\n'),
        ("a.yaml", "{k: a}", "x, other: 1", '{k: "x, other: 1"}'),
        ("a.json", '{"k": "a"}', 'x", "other": "1', '{"k": "x\\", \\"other\\": \\"1"}'),
        ("a.toml", "k = 'a'\n", "it's", 'k = "it\'s"\n'),
        ("a.py", "k = 1\n", "1; other = 2", 'k = "1; other = 2"\n'),
    ],
)
def test_a_value_with_syntax_in_it_stays_one_value(name, text, value, expected):
    assert ConfigFile.of(Document(text), name).edited([("k", value)]) == expected


@pytest.mark.parametrize(
    ("name", "text", "key", "value", "message"),
    [
        ("a.yaml", "a:\n  c: 1\nb:\n  c: 1\n", "c", "2", r"lines 2, 4.*a\.c or b\.c"),
        ("a.yaml", "a:\n  c: 1\n", "a", "2", "opens a block"),
        ("a.yaml", "a: 1\n", "a.b", "2", "a is a value"),
        ("a.yaml", "a: 1\n---\nb: 1\n", "c.d", "2", "several documents"),
        ("a.yaml", "l:\n- name: a\n", "name=b.size", "2", "nothing is picked by 'name=b'"),
        ("a.yaml", "l:\n- name: a\n", "l.size", "2", "l is a list"),
        ("a.yaml", "one: &b {c: 1}\ntwo: *b\n", "one.c", "2", "two.c would change too"),
        ("a.yaml", SHARED + "one: {<<: *b}\n", "one.cache", None, "inherited through"),
        ("a.yaml", "args: [--sizes, 1, 2]\n", "--sizes", "4", "several words"),
        ("a.yaml", "run: a --x; b --y\n", "run.--z", "4", "several commands"),
        ("a.yaml", "a:\n  b: [\n", "a.c", "2", r"cannot be read as YAML \(line 3"),
        ("a.yaml", "a:\n  {{- toYaml .x }}\nb: {{ .b }}\n", "a.c", "2", "template"),
        ("a.yaml", "command: [s]\nargs: [--a]\n", "command.--a", "", "already set, under args"),
        ("a.yaml", "command: [sh, -c]\nargs: [s]\n", "command.--a", "", "go to the shell"),
        ("a.conf", "a {\n  b = 1\n}\n", "a.b", "2", "format is not known"),
        ("a.service", UNIT, "Service.--size", "2", "systemd would ignore"),
        (".env", "A=1\n", "A", "x\\", "would not be read as the value"),
        ("a.yaml", "s:\n  image: a\n", "s.--a", "", "no command line was found"),
        ("a.yaml", "database: &d {c: 1}\nb: *d\n", "database.c", "2", "b.c would change too"),
        ("a.conf.j2", "a {% if x %}1;\nb 2{% endif %};\n", "a", "3", "part of a template"),
        ("a.json", '{"a": 1 "b": 2}', "c", "2", "cannot be read as JSON"),
        ("nginx.conf", "gzip on;\n", "gzip", "off; root /", "other settings would differ"),
        ("nginx.conf", "gzip on;\n", "gzip", "off }", "would not be valid as nginx"),
        ("nginx.conf", "http {}\n", "htpp.gzip", "on", "no block 'htpp'"),
        ("nginx.conf", "server {}\nserver {}\n", "server.a", "1", r"server\.0\.a or server\.1\.a"),
        ("lb.cfg", HAPROXY, "maxconn", "1 # 2", "would not be read as the value"),
        ("lb.cfg", HAPROXY + "  option httplog\n", "option httplog", "off", "remove: true"),
        ("lb.cfg", HAPROXY, "backend b.maxconn", "1", "no section 'backend b'"),
        ("a.service", UNIT + "A=1\nB=1\n", "A", "2 \\", "other settings would differ"),
        ("a.py", "A = B = 1\n", "A", "2", "together with another name"),
        ("a.py", "A = 1\nB = A\n", "A", None, "used on line 2"),
        ("jvm.options", "-XX:+UseZGC\n", "-XX:+UseZGC", "big", "is a switch"),
        ("a.conf", "a 1\rb 2\r", "a", "2", "CR alone"),
        ("a.conf", "a\0 \0001\0", "a", "2", "not text"),
        pytest.param("a.conf", "a 1\n" * (2 << 20), "a", "2", "4 MB", id="huge"),
    ],
)
def test_a_refusal_gives_its_cause(name, text, key, value, message):
    with pytest.raises(EditError, match=message):
        edit(name, text, key, value, append=True)


@pytest.mark.parametrize(
    ("name", "text", "key", "value", "warning"),
    [
        ("my.cnf", "[mysqld]\na = 1\n[client]\n", "b", "0", ("in [client]", "mysqld.b")),
        ("nginx.conf", "events {}\nhttp { a 1; }\n", "b", "0", ("top level", "http.b")),
        ("a.yaml", "back:\n  a: 1\n", "b", "0", ("top level", "back.b")),
        ("a.toml", "[one]\na = 1\n[two]\n", "b", "0", ("in [two]", "one.b")),
        ("a.conf", "vrrp {\n  a 1\n}\n", "b", "0", ("outside every block",)),
        ("a.yaml", "back:\n  a: 1\n", "bakc.b", "0", ("adds bakc",)),
        ("a.yaml", "back:\n  cache: 1\n", "back.cach", None, ("nothing is removed", "'cache'")),
        ("a.yaml", SHARED + "one: *b\n", "cache", "false", ("one.cache will change too",)),
        ("a.yaml", "v: &v 1\nx-a: &a {c: *v}\nb: *a\n", "c", "2", ("b.c will change too",)),
        ("a.yaml", "a: 1\nb: [\n", "a", "2", ("cannot be read as YAML", "as a line")),
        ("a.json", '{"a": 1}', "a", "1k", ("becomes a string",)),
        ("a.py", "if x:\n    A = {'b': 1}\n", "A.b", "2", ("in a branch",)),
        ("a.py", "A = {'b': 1}\nA['b'] = 2\n", ("A", "b"), "3", ("set again on line 2",)),
        ("a.ini", "[a]\n{% if b %}\nb = 1\n{% endif %}\n", "b", "2", ("in a branch (line 2)",)),
        ("a.ini", "[a]\nb = 1\n", "c", "2", ()),
        ("redis.conf", "a 1\n", "c", "2", ()),
        ("my.cnf", "[mysqld]\na = 1\n[client]\n", "mysqld.b", "0", ()),
    ],
)
def test_a_doubtful_edit_is_made_with_a_warning(name, text, key, value, warning):
    said = edit(name, text, key, value, append=True).warning
    assert bool(said) == bool(warning)
    assert all(words in said for words in warning), said


def test_aliases_that_multiply_are_not_expanded_without_end():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(EditError, match="aliases make over"):
        edit("a.yaml", "\n".join(["l0: &l0 [1]", *levels]), "l1.0", "2")


def test_a_new_annotation_is_a_string():
    config = ConfigFile.of(Document("metadata:\n  annotations:\n    a: b\n"), "a.yaml")
    assert config.edited([("annotations.c", "true")], append=True).endswith('    c: "true"\n')
