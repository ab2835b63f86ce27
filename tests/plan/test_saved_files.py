"""Files as people save them mean the same as clean ones."""

import codecs

import pytest

from bisector.model.errors import PlanError
from bisector.plan.load import load_plan

FILES = {
    "plan.yaml": """version: 1
site: site.yaml
question: Où sont les clés?

repro:
  chat: {url: "http://a.example/v1", model: m, requests: own.jsonl}
toggles:
  clé:
    file: a.conf
    find: |
      é
      b
    replace: c
""",
    "site.yaml": "version: 1\nvars: {lieu: Genève}\n",
    "own.jsonl": '{"messages": [{"role": "user", "content": "Ça va?"}]}\n' * 2,
}
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be with bom": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16-le": lambda text: text.encode("utf-16-le"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "no final newline": lambda text: text.rstrip().encode(),
    "blank last lines": lambda text: (text + "\n \n\t\n").encode(),
    "tabs after colons": lambda text: text.replace(": ", ":\t").encode(),
}


def save(folder, encode=str.encode, **other):
    for name, text in FILES.items():
        (folder / name).write_bytes(encode(other.get(name.partition(".")[0], text)))
    return load_plan(folder / "plan.yaml")


@pytest.mark.parametrize("form", SAVED)
def test_same_meaning(tmp_path, form):
    clean, plan = save(tmp_path), save(tmp_path, SAVED[form])
    assert plan.question == "Où sont les clés?"
    assert plan.toggles["clé"].changes[0].find == "é\nb\n"
    assert [request["messages"][0]["content"] for request in plan.repro.load.requests] == [
        "Ça va?"
    ] * 2
    assert plan.origin.fingerprint == clean.origin.fingerprint
    assert len(plan.warnings) == (len(FILES) if form == "windows-1252" else 0)


def test_a_guessed_encoding_is_shown_at_the_first_guess(tmp_path):
    warning = save(tmp_path, SAVED["windows-1252"]).warnings[1]
    assert str(warning.position).endswith("plan.yaml:3:12")
    assert "'ù'" in warning.message


def test_utf_16_cut_short_is_named(tmp_path):
    with pytest.raises(PlanError, match="UTF-16 but is damaged"):
        save(tmp_path, lambda text: text.encode("utf-16")[:-1])


def test_the_requests_are_part_of_the_fingerprint(tmp_path):
    other = save(tmp_path, own=FILES["own.jsonl"].replace("va", "ira"))
    assert other.origin.fingerprint != save(tmp_path).origin.fingerprint


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("{\u201cmessages\u201d: []}", "curly"),
        ('{"input": "Hello"}', "no list of `messages`"),
        ('{"prompt": "Hello", "x-expect": "("}', "`x-expect` is not a regular expression"),
        ('{"temperature": NaN}', "JSON has no NaN"),
        ("[1]", "not a JSON object"),
        ("[" * 100_000, "not a request"),
    ],
    ids=["quotes", "input", "expect", "nan", "list", "deep"],
)
def test_a_bad_request_is_reported_by_its_line(tmp_path, line, words):
    with pytest.raises(PlanError, match=rf"own\.jsonl:3:\d+: .*{words}"):
        save(tmp_path, own=FILES["own.jsonl"] + line)
