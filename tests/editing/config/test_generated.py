"""Random flips of generated files, judged by independent parsers.

GENERATED_CONFIGS=3000 makes a longer run.
"""

import json
import os
from random import Random

import pytest

from bisector.editing.config.file import ConfigFile
from bisector.editing.config.listing import differences, same_settings, settings
from bisector.editing.document import Document, EditError, overlap
from tests.editing.config import documents as d

COUNT = int(os.environ.get("GENERATED_CONFIGS", 40))
REMOVE = object()


def python_data(random):
    return {name.replace("-", "_"): value for name, value in d.data(random).items()}


def unit_data(random):
    return {name: prefixed("X-")(random) for name in ("Unit", "Service", "Install")}


def prefixed(prefix):
    return lambda random: {prefix + name: value for name, value in d.settings(random).items()}


FORMATS = {
    "a.yaml": (d.yaml_data, d.write_yaml, d.read_yaml),
    "a.json": (d.data, d.write_json, json.loads),
    "a.toml": (d.data, d.write_toml, d.read_toml),
    "a.py": (python_data, d.write_python, d.read_python),
    "a.ini": (d.sections(["main", "web api", "db"]), d.write_ini, d.read_ini),
    "my.cnf": (d.sections(["mysqld", "client", "mysqldump"]), d.write_ini, d.read_ini),
    "a.service": (
        unit_data,
        lambda random, value: d.write_ini(random, value, comments=False),
        d.read_ini,
    ),
    "haproxy.cfg": (d.sections(["global", "defaults", "backend a"]), d.write_haproxy, d.read_words),
    "nginx.conf": (d.nginx_data, d.write_nginx, d.read_nginx),
    "redis.conf": (d.settings, d.writer("{} {}", False), d.read_words),
    "a.properties": (prefixed("app."), d.writer("{}={}", False), d.read_assignments),
    "jvm.options": (prefixed("-Dapp."), d.writer("{}={}", False), d.read_assignments),
}
TYPED = ("a.yaml", "a.json", "a.toml", "a.py")
NEW_SECTIONS = (*TYPED, "a.ini", "my.cnf", "a.service")


def places(value, path=()):
    yield path, value
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[step], (*path, step))


def random_flip(random, name, value):
    """A path, and the value that it is to have."""
    new = d.scalar(random) if name in TYPED else random.choice(d.TEXTS)
    path, old = random.choice([each for each in places(value) if "anchored" not in each[0]])
    is_document = isinstance(value, list) and len(path) < 2
    if isinstance(old, dict) and (random.random() < 0.7 or not path or is_document):
        has_sections = name not in (*TYPED, "nginx.conf") and dict in map(type, old.values())
        deeper = has_sections or (name in TYPED and random.random() < 0.5)
        if deeper and (name not in NEW_SECTIONS or (name == "a.py" and not path)):
            return random_flip(random, name, value)
        key = {"jvm.options": "-Dnew", "a.service": "New"}.get(name, "") + random.choice(
            ["one", "two", "three"]
        )
        return (*path, *["fresh"] * deeper, key), new
    if is_document:
        return random_flip(random, name, value)
    if isinstance(old, dict | list) or random.random() < 0.3:
        return path, REMOVE
    return path, new


def flipped(value, flips, path=()):
    if path in flips:
        return flips[path]
    if isinstance(value, list):
        items = (flipped(each, flips, (*path, index)) for index, each in enumerate(value))
        return [item for item in items if item is not REMOVE]
    if not isinstance(value, dict):
        return value
    added = {each[len(path)]: {} for each in flips if each[: len(path)] == path}
    pairs = ((k, flipped(v, flips, (*path, k))) for k, v in (added | value).items())
    return {key: each for key, each in pairs if each is not REMOVE}


def comparable(value, name):
    """With types told apart. TOML cannot keep an emptied table that has no header."""
    if isinstance(value, list):
        return [comparable(each, name) for each in value]
    if not isinstance(value, dict):
        return repr(value)
    inner = {key: comparable(each, name) for key, each in value.items()}
    return {key: each for key, each in inner.items() if each or name != "a.toml"}


def saved(random, text):
    text = text.rstrip("\n") if random.random() < 0.2 else text
    return text.replace("\n", "\r\n") if random.random() < 0.2 else text


def typed_by_user(value):
    return None if value is REMOVE else value if isinstance(value, str) else json.dumps(value)


@pytest.mark.parametrize("name", FORMATS)
def test_flips_change_those_settings_and_no_other(name):
    make, write, read = FORMATS[name]
    made = 0
    for seed in range(COUNT):
        random = Random(seed)
        value = make(random)
        document = Document(saved(random, write(random, value)))
        assert read(document.text) == value
        file, flips, splices = ConfigFile.of(document, name), {}, []
        for path, new in (random_flip(random, name, value) for _ in range(random.randint(1, 5))):
            key = (".", *map(str, path))
            try:
                edit = file.edit(key, typed_by_user(new), append=True)
            except EditError as refusal:
                assert "inherited through" in refusal.message, (seed, path, new, document.text)
                continue
            nested = any(a[: len(b)] == b for o in flips for a, b in ((o, path), (path, o)))
            if nested or "from `<<`" in (edit.warning or ""):
                continue
            assert not overlap(edit.splices, splices), (seed, path, flips)
            flips[path] = new
            splices += edit.splices
        result = document.render(splices).decode()
        wanted = comparable(flipped(value, flips), name)
        assert comparable(read(result), name) == wanted, (seed, flips, document.text, result)
        if REMOVE not in flips.values() and "*a" not in document.text:
            assert result.count("# cache") == document.text.count("# cache")
        if "\r" in document.text:
            assert result.count("\n") == result.count("\r\n")
        made += len(flips)
    assert made > COUNT


@pytest.mark.parametrize("name", FORMATS)
def test_each_listed_key_names_its_own_setting(name):
    make, write, _ = FORMATS[name]
    for seed in range(COUNT // 3):
        random = Random(seed)
        file = ConfigFile.of(Document(write(random, make(random))), name)
        listed = settings(file)
        assert len({entry.key for entry in listed}) == len(listed) > 0
        for entry in listed:
            assert file.read(entry.key) == file.read((".", *entry.path)) == entry.written


@pytest.mark.parametrize("name", FORMATS)
def test_differences_flipped_together_give_the_other_files_settings(name):
    make, write, read = FORMATS[name]
    for seed in range(COUNT // 3):
        random = Random(seed)
        value = json.loads(json.dumps(make(random)))
        flips = dict([random_flip(random, name, value) for _ in range(3)])
        wanted = flipped(value, {path: new for path, new in flips.items() if new is not REMOVE})
        pair = [value, wanted][:: random.choice([1, -1])]
        bad, good = (ConfigFile.of(Document(write(random, each)), name) for each in pair)
        result = bad.edited([(each.key, each.to) for each in differences(bad, good)], append=True)
        assert comparable(read(result), name) == comparable(pair[1], name), (seed, flips, result)
        assert same_settings(ConfigFile.of(Document(result), name), good)
        assert same_settings(bad, good) == (comparable(value, name) == comparable(wanted, name))
