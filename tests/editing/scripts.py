"""Random launch scripts, in the shapes that people write."""

import shlex

VARIABLES = ["V_A", "V_AB", "V_C", "V_D"]
VALUED = ["--size", "--size-max", "--config", "--name"]
BARE = ["--fast", "--no-cache", "--quiet"]
_AWKWARD = [*"ab01 \t\n'\"\\$`#;&|<>(){}[]*?~!=%é茶", "$(echo x)", "${HOME}", "\\\n"]


def value(rng):
    if rng.random() < 0.5:
        return rng.choice(["0", "1", "96", "auto", "", '{"a": [1, 2]}'])
    return "".join(rng.choices(_AWKWARD, k=rng.randint(1, 6)))


def _written(rng):
    text = value(rng)
    escaped = "".join("\\" + char if char in '"\\$`' else char for char in text)
    return rng.choice([shlex.quote(text)] * 3 + [f'"{escaped}"', '"${UNSET:-7}"', "$PORT"])


def _assignment(rng, bash):
    name, other = rng.sample(VARIABLES, 2)
    pair = f"{name}={_written(rng)}"
    shapes = [
        *[f"export {pair}"] * 4,
        pair,
        f"export {pair} {other}=2  # both",
        f"{pair}; export {name}",
        f"export {name}",
        f"# export {pair.splitlines()[0]}",
        f'export {name}="${{{name}:-1}}"',
        f': "${{{name}:=3}}"',
        f"unset {name}",
        f'if [ -n "$PORT" ]; then export {pair}; fi',
        f'[ -z "$PORT" ] && export {pair}',
        f"(export {pair})",
        f"export {pair} &",
        f"prepare() {{ export {pair}; }}\nprepare",
        f"set -a\n{pair}\nset +a",
        f"cat >/dev/null <<'EOF'\nexport {name}=9\n./server --size 9\nEOF",
        f'echo "starting ./server with ${name}" >&2',
        ". ./site.env",
    ]
    return rng.choice(shapes + [f"declare -x {pair}", "source ./site.env"] * bash)


def _flags(rng, names, plain=False):
    def flag(name):
        if name in BARE:
            return name
        return (
            name + rng.choice("  =") + (rng.choice(["1", "x", "$PORT"]) if plain else _written(rng))
        )

    return [flag(name) for name in names]


def _holder(rng, names, bash):
    """Lines that put flags in an array or a variable, and the word that uses it."""
    first, later = names[::2], names[1::2]
    when = rng.choice(["", '[ -n "$PORT" ] && ', '[ -z "$PORT" ] && '])
    if bash and rng.random() < 0.6:
        gap = rng.choice([" ", "\n  ", "  # why\n  "])
        listed = gap.join(["", *_flags(rng, first), ""])
        return [f"ARGS=({listed})", f"{when}ARGS+=({' '.join(_flags(rng, later))})"], '"${ARGS[@]}"'
    gap = rng.choice([" ", " \\\n  ", "\n"])
    listed, more = (gap.join(_flags(rng, part, plain=True)) for part in (first, later))
    return [f'OPTS="{listed}"', f'{when}OPTS="$OPTS {more}"'], "$OPTS"


def _launch(rng, flags):
    pair = f"{rng.choice(VARIABLES)}={_written(rng)}"
    start = rng.choice(
        [
            "",
            "exec ",
            "exec ",
            f"{pair} ",
            f"{pair} exec ",
            f"exec env {pair} ",
            "nohup ",
            "nice -n 1 ",
            "timeout 60 ",
            "env -u V_A ",
            "env -i ",
            "cd . && exec ",
            ". ./site.env && ",
        ]
    )
    gap = rng.choice([" ", " \\\n    ", " \\\n    ", "\t", " `# why` \\\n "])
    end = rng.choice(["", "", ' "$@"', " 2>&1 | cat", " \\\n  2>/dev/null", " &\nwait", " # go"])
    return start + gap.join(["./server", *flags]) + end


def script(rng, bash):
    names = rng.sample(VALUED + BARE, rng.randint(0, 6))
    lines = ["# café", "PORT=8000", *(_assignment(rng, bash) for _ in range(rng.randint(0, 5)))]
    held = []
    if rng.random() < 0.4:
        cut = rng.randint(0, len(names))
        setup, word = _holder(rng, names[cut:], bash)
        lines, names, held = lines + setup, names[:cut], [word]
    first, second = (_launch(rng, _flags(rng, names) + held) for _ in range(2))
    test = rng.choice(['[ -n "$PORT" ]', '[ -z "$PORT" ]'])
    shapes = [
        *[first] * 4,
        f"if {test}; then\n  {_assignment(rng, bash)}\n  {first}\nelse\n  {second}\nfi",
        f"case $PORT in\n  1) {first}\n;;\n  *) {second}\n;;\nesac",
        f'main() {{\n  {first}\n}}\n{_assignment(rng, bash)}\nmain "$@"',
        f"for round in 1; do\n  {first}\ndone",
        f"eval {shlex.quote(first)}",
    ]
    return "\n".join([*lines, rng.choice(shapes)]) + rng.choice(["\n", ""])
