"""Random config files, written in many styles, each with a parser that is not the product's."""

import configparser
import json
import shlex
import tempfile
import tomllib

import crossplane
import yaml

NAMES = ["cache", "depth", "mode", "size", "port", "name", "back", "front", "pool", "a_b", "x-y"]
WORDS = ["tree", "hash", "café", "two words", "a#b", "a # b", "k: v", "it's", 'say "hi"', "a,b"]
WORDS += ["x]y", "b}", "/srv/app", "C:\\dir", "*star", "&amp", "a=b", "a;b", "%d", "- dash", "茶"]


def scalar(random):
    return random.choice([random.choice(WORDS), random.randrange(99), random.random() < 0.5])


def data(random, depth=3):
    return {name: _value(random, depth) for name in random.sample(NAMES, random.randint(1, 4))}


def _value(random, depth):
    kind = random.choice("sssmml" if depth else "s")
    if kind == "l":
        make = random.choice([lambda: data(random, depth - 1), lambda: scalar(random)])
        return [make() for _ in range(random.randint(1, 3))]
    return data(random, depth - 1) if kind == "m" else scalar(random)


def _comment(random, mark="#"):
    return random.choice(["", "", f"  {mark} cache: 1, [x"])


def _filler(random, indent, mark="#"):
    return random.choice([[], [], [], [""], [f"{indent}{mark} size = 2"]])


def _brackets(random, value, indent, leaf, pair, mark, last_comma):
    """Flow style, on one line or with an entry on each."""
    if not isinstance(value, dict | list):
        return leaf(value)
    by_lines = mark is not None and random.random() < 0.5
    inner = (indent + "  ", leaf, pair, mark if by_lines else None, last_comma)
    if isinstance(value, dict):
        ends, entries = "{}", [pair(k, _brackets(random, v, *inner)) for k, v in value.items()]
    else:
        ends, entries = "[]", [_brackets(random, each, *inner) for each in value]
    if not by_lines:
        space = random.choice(["", " "])
        return ends[0] + space + random.choice([", ", ","]).join(entries) + space + ends[1]
    commas = [","] * (len(entries) - 1) + ["," * (last_comma and random.random() < 0.5)]
    lines = [
        f"{indent}  {entry}{comma}{_comment(random, mark) if mark else ''}"
        for entry, comma in zip(entries, commas, strict=True)
    ]
    return "\n".join([ends[0], *lines, indent + ends[1]])


def write_json(random, value):
    return _brackets(random, value, "", json.dumps, lambda k, v: f'"{k}": {v}', "", False) + "\n"


def write_python(random, value):
    lines = ["import os", ""]
    for name, each in value.items():
        text = _brackets(random, each, "", repr, lambda k, v: f"{k!r}: {v}", "#", True)
        lines += [f"{name} = {text}{_comment(random)}", *_filler(random, "")]
    return "\n".join(lines) + "\n"


def read_python(text):
    names = {}
    exec(text, names)
    return {name: each for name, each in names.items() if name not in ("__builtins__", "os")}


def write_yaml(random, value):
    """Equal sections come out as aliases and merges of the first."""
    anchors, step = [], " " * random.choice([2, 4])

    def leaf(each):
        if isinstance(each, str) and random.random() < 0.5:
            return "'" + each.replace("'", "''") + "'"
        return each if each in WORDS[:4] else json.dumps(each, ensure_ascii=False)

    def entry(head, each, indent):
        for number, anchored in enumerate(anchors):
            if each is anchored:
                return [f"{head} *a{number}"]
            if isinstance(each, Merged) and each.base is anchored:
                own = {k: v for k, v in each.items() if anchored.get(k) is not v}
                return [head, f"{indent}{step}<<: *a{number}", *block(own, indent + step)]
        if isinstance(each, Anchored):
            lines = [f"{head} &a{len(anchors)}", *block(each, indent + step)]
            anchors.append(each)
            return lines
        if isinstance(each, str) and random.random() < 0.2:
            return [f"{head} {random.choice('|>')}-", f"{indent}{step}{each}"]
        if not isinstance(each, dict | list) or random.random() < 0.25:
            flow = _brackets(random, each, indent + " ", leaf, lambda k, v: f"{k}: {v}", "#", True)
            return [f"{head} {flow}{_comment(random)}"]
        if head.endswith("-"):
            first, *others = block(each, indent + "  ")
            return [f"{head} {first.lstrip()}", *others]
        flush = isinstance(each, list) and random.random() < 0.5
        return [head + _comment(random), *block(each, indent if flush else indent + step)]

    def block(each, indent):
        heads = [f"{indent}{k}:" for k in each] if isinstance(each, dict) else [f"{indent}-"] * 9
        items = each.values() if isinstance(each, dict) else each
        return [
            line
            for head, item in zip(heads, items, strict=False)
            for line in (*entry(head, item, indent), *_filler(random, indent))
        ]

    documents = value if isinstance(value, list) else [value]
    return "---\n".join("\n".join(block(each, "")) + "\n" for each in documents)


class Anchored(dict):
    """A section that is written with an anchor."""


class Merged(dict):
    """A section that is written as a merge of `base`, with keys of its own."""


def yaml_data(random):
    if random.random() < 0.3:
        return [data(random, 2) for _ in range(random.randint(2, 3))]
    if random.random() < 0.5:
        return data(random)
    base = Anchored(data(random, 2))
    merged = Merged(base | data(random, 1))
    merged.base = base
    return {"anchored": base, "alias": base, "merged": merged, **data(random, 1)}


def read_yaml(text):
    documents = list(yaml.safe_load_all(text))  # PyYAML's own parser; the product uses libyaml
    return documents if len(documents) > 1 else (documents or [{}])[0] or {}


def write_toml(random, value, path=()):
    def leaf(each):
        is_literal = isinstance(each, str) and "'" not in each and random.random() < 0.5
        return f"'{each}'" if is_literal else json.dumps(each, ensure_ascii=False)

    def pairs(key, each):
        if isinstance(each, dict) and random.random() < 0.5:
            return [line for k, v in each.items() for line in pairs(f"{key}.{k}", v)]
        mark = None if "{" in json.dumps(each) else "#"
        text = _brackets(random, each, "", leaf, lambda k, v: f"{k} = {v}", mark, True)
        return [f"{key} = {text}{_comment(random)}", *_filler(random, "")]

    lines, tables = [], []
    for name, each in value.items():
        header = ".".join((*path, name))
        if isinstance(each, dict) and random.random() < 0.7:
            body = write_toml(random, each, (*path, name))
            tables.append(body if body.startswith("[") else f"[{header}]{_comment(random)}\n{body}")
        elif isinstance(each, list) and isinstance(each[0], dict) and random.random() < 0.7:
            tables += [f"[[{header}]]\n{write_toml(random, item, (*path, name))}" for item in each]
        else:
            lines += pairs(name, each)
    return "".join(f"{line}\n" for line in lines) + "".join(tables)


def read_toml(text):
    return tomllib.loads(text)


# In the formats below every value is text.
TEXTS = ["on", "off", "64", "10s", "/srv/app", "one two", "café"]
KEYS = ["caching", "depth", "mode", "size", "port", "pool_size"]


def settings(random):
    return {name: random.choice(TEXTS) for name in random.sample(KEYS, random.randint(1, 4))}


def sections(names):
    return lambda random: {n: settings(random) for n in random.sample(names, random.randint(1, 3))}


def _lines(random, value, form, indent="", comments=True):
    return "".join(
        f"{line}\n"
        for name, each in value.items()
        for line in (
            indent + form.format(name, each) + _comment(random) * comments,
            *_filler(random, indent),
        )
    )


def write_ini(random, value, comments=True):
    form = random.choice(["{} = {}", "{}={}", "{}\t= {}"])
    return "".join(f"[{k}]\n{_lines(random, v, form, '', comments)}" for k, v in value.items())


def read_ini(text):
    parser = configparser.RawConfigParser(inline_comment_prefixes="#")
    parser.optionxform = str
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def write_haproxy(random, value):
    indent = random.choice(["    ", "\t", ""])
    return "".join(f"{k}\n{_lines(random, v, '{} {}', indent)}" for k, v in value.items())


def read_words(text):
    """Lines of words, in sections if they have HAProxy's headers."""
    section = found = {}
    for words in filter(None, (shlex.split(line, comments=True) for line in text.splitlines())):
        if words[0] in ("global", "defaults", "backend", "frontend"):
            section = found[" ".join(words)] = {}
        else:
            assert words[0] not in section
            section[words[0]] = " ".join(words[1:])
    return found


def nginx_data(random, depth=2):
    blocks = random.sample(["http", "server", "upstream api", "location /a.b"], depth)
    return settings(random) | {name: nginx_data(random, depth - 1) for name in blocks}


def write_nginx(random, value, indent=""):
    text = ""
    for name, each in value.items():
        if not isinstance(each, dict):
            text += _lines(random, {name: each}, random.choice(["{} {};", "{}\n  {} ;"]), indent)
        elif all(isinstance(v, str) for v in each.values()) and random.random() < 0.4:
            text += f"{indent}{name} {{ {' '.join(f'{k} {v};' for k, v in each.items())} }}\n"
        else:
            text += f"{indent}{name} {{\n{write_nginx(random, each, indent + '  ')}{indent}}}\n"
    return text


def read_nginx(text):
    def block(directives):
        found = {
            " ".join([d["directive"], *d["args"]] if "block" in d else [d["directive"]]): (
                block(d["block"]) if "block" in d else " ".join(d["args"])
            )
            for d in directives
        }
        assert len(found) == len(directives)
        return found

    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        parsed = crossplane.parse(file.name, single=True, check_ctx=False, check_args=False)
    assert parsed["status"] == "ok", parsed["errors"]
    return block(parsed["config"][0]["parsed"])


def writer(form, comments):
    return lambda random, value: _lines(random, value, form, "", comments)


def read_assignments(text):
    live = [line for line in text.splitlines() if line and not line.startswith("#")]
    return dict(line.split("=", 1) for line in live)
