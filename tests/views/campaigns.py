"""Campaigns told event by event, as the engine journals them."""

import difflib
import random
from dataclasses import replace

from bisector.journal import events as e
from bisector.journal.log_lines import shape_id
from bisector.journal.outline import HypothesisOutline, Outline, SettingOutline, ToggleOutline
from bisector.journal.state import State
from bisector.model.check_result import CheckResult
from bisector.model.run import Metric, Run
from bisector.search.moves import Boundary, Verdict

SEARCH = ("audit:triton", "audits", "baseline", "triggers", "search", "guards", "report")
CAUSE = ("multi_stream", "eager", "bf16")
PASS = CheckResult("pass", "exit 0")
SLOWER = CheckResult("fail", "is under 95% of baseline", (400.0, 420.0, 440.0), (990.0, 1010.0))


def toggle(label, found, flipped, **more):
    before, after = (["#!/bin/sh\n", f"{label}={value}\n", "serve\n"] for value in (found, flipped))
    diff = "".join(difflib.unified_diff(before, after, "a/serve.sh", "b/serve.sh"))
    settings = (SettingOutline(label, found, flipped),)
    return ToggleOutline(settings, "restart", **{"services": ("decode",), "diff": diff, **more})


OUTLINE = Outline(
    "corruption",
    "Why do some conversations get raw markup?",
    SEARCH,
    ("decode",),
    toggles={
        "pdl": toggle("ENABLE_PDL", "1", "0"),
        "max_bs": toggle("--cuda-graph-max-bs", "32", "96"),
        "bf16": toggle("BF16_INDEX_K", "1", "0"),
        "eager": toggle("--disable-cuda-graph", "absent", "present"),
        "multi_stream": toggle("MULTI_STREAM", "1", "0"),
        "hicache": toggle("--enable-hierarchical-cache", "present", "absent"),
        "topk": toggle("TOPK_V2", "unset", "1"),
        "backend": toggle("--transfer-backend", "nixl", "mooncake"),
    },
    triggers={"clients": toggle("clients", "60", "1", values=("60", "16", "4", "1"), diff="")},
    hypotheses={
        "H1": HypothesisOutline("the GEMM races under PDL", ("pdl", "max_bs")),
        "H4": HypothesisOutline("bf16 index keys have side effects", ("bf16",)),
        "H5": HypothesisOutline("the transfer reuses KV slots", ("backend",)),
        "H6": HypothesisOutline("old Triton corrupts memory", refuted_by=("triton",)),
    },
    guards=("throughput",),
)
FINDINGS = {
    **dict.fromkeys(CAUSE, "cause"),
    **dict.fromkeys(("pdl", "max_bs"), "cleared"),
    "hicache": "reduces",
    "topk": "not_applied",
    "backend": "untested",
}


class Story:
    def __init__(self, outline, audit=PASS):
        self.state = State(e.Opened(e.FORMAT, outline, 7, "fingerprint", {}))
        self.tell(self.state.opened, e.Began("run", "restart", 100, 43200))
        if "audit:triton" in outline.nodes:
            self.tell(e.Checked("triton", "audit", audit, evidence="evidence/triton.txt"))

    def tell(self, *events):
        for event in events:
            self.state.take(1.8e9 + 10 * len(self.state.timeline), event)
        return self

    def boot(self, flips, run, checks=(), purpose="search", status="done", inert=(), **start):
        name = f"boot-{len(self.state.boots):02}"
        flips = flips if isinstance(flips, dict) else dict.fromkeys(flips, 1)
        examples, log = start.pop("examples", ()), start.pop("log", None)
        self.tell(e.BootStarted(name, purpose, flips, **start))
        if not (start.get("found") or start.get("trigger")):
            self.tell(e.Restarted(name, 8.0, status != "no_start"))
        if run:
            applied = tuple(flips.keys() & {"max_bs", *CAUSE})
            self.tell(
                e.Sampled(name, run, examples=tuple(examples)), e.Verified(name, applied, inert)
            )
        self.tell(*(e.Checked(check, role, answer, name) for check, role, answer in checks))
        lines = {shape_id(line): line for line in log or ()}
        new = {shape: line for shape, line in lines.items() if shape not in self.state.log_lines}
        logs = {"decode": e.LogSeen(tuple(lines), new)} if log else {}
        self.tell(e.BootEnded(name, status, logs=logs))
        return name

    def finish(self):
        self.tell(e.Restoring(), e.Restored(True, 1, 8.0))
        return self.tell(*map(e.NodeFinished, self.state.outline.nodes), e.Ended()).state

    def stop(self, reason="budget", message="The budget of 3 restarts is spent.", trouble=""):
        restored = e.Restored(not trouble, 1, 8.0, trouble)
        return self.tell(e.Restoring(), restored, e.Ended(reason, message)).state


def searching(outline=OUTLINE, audit=PASS):
    """A campaign that is part of the way through its search."""
    story = Story(outline, audit)
    story.boot((), Run(9, 60), purpose="baseline", found=True)
    for position, failed in [(0, 9), (3, 0), (1, 4), (3, 0)] * 6:
        flips = {"clients": position} if position else {}
        story.boot(flips, Run(failed, 60), purpose="trigger", trigger="clients")
    needed = Verdict("cause_found", {"clients": "cause"}, boundaries={"clients": Boundary(1, 3)})
    story.tell(e.Judged(needed, True, "clients"), e.NodeStarted("search"))
    story.boot(("pdl", "max_bs", "hicache", "topk", *CAUSE), Run(0, 120), inert=("topk",))
    story.boot(("pdl", "max_bs"), Run(10, 60, errors=2))
    story.boot(("hicache",), Run(7, 120))
    so_far = {**FINDINGS, **dict.fromkeys(CAUSE, "inconclusive")}
    verdict = Verdict("inconclusive", so_far, suspects={"eager": 0.6, "bf16": 0.3}, boots_left=14)
    return story.tell(e.Judged(verdict, False))


def cause_found(outline=OUTLINE, audit=PASS):
    story = searching(outline, audit)
    for index in range(12):
        flips = (CAUSE[index % 4],) if index % 4 < 3 else ()
        story.boot(flips, Run(0 if flips else 5 + index, 60), wager={"lot": index % 4})
    story.tell(e.Judged(Verdict("cause_found", FINDINGS, (CAUSE,)), True), e.NodeStarted("guards"))
    for name, answer, rejected_by in (
        ("eager", SLOWER, ("throughput",)),
        ("multi_stream", PASS, ()),
    ):
        boot = story.boot((name,), Run(0, 60), [("throughput", "guard", answer)], "guard")
        story.tell(e.CureTried((name,), boot, rejected_by))
    story.tell(e.FixChosen(("multi_stream",), outline.toggles["multi_stream"].diff))
    return story.finish()


def applied():
    story = Story(OUTLINE)
    story.state = cause_found()
    story.tell(e.Began("apply", "restart"))
    story.boot(("multi_stream",), None, purpose="apply")
    story.tell(e.Keeping("e2"), e.Kept("e2", {"gpu": "/var/backups/e2"}))
    return story.tell(e.Restored(True), e.Ended()).state


def slowdown():
    toggles = {"enforce_eager": toggle("--enforce-eager", "present", "absent")}
    metric = Metric("tokens_per_s", False, 0.2)
    story = Story(Outline("slow", "", ("search",), ("vllm",), toggles, metric=metric))
    story.tell(SURVEY)
    for index, speed in enumerate((20.0, 61.0, 22.0, 63.0)):
        mentions = 17.0 if index % 2 else 2.0
        record = ("graph_mentions", "record", CheckResult("pass", f"{mentions}", (mentions,)))
        run = Run(0, 0, metrics={"tokens_per_s": speed, "p95_ms": 9000 / speed})
        story.boot(
            toggles.keys() if index % 2 else (),
            run,
            [record],
            found=not index,
            wager={"lot": index % 2} if index else None,
        )
    verdict = Verdict("cause_found", {"enforce_eager": "cause"}, (("enforce_eager",),))
    return story.tell(e.Judged(verdict, True), e.FixChosen(("enforce_eager",))).finish()


OOM = (
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {} MiB. " + "GPU 0 is full. " * 9
)
SURVEY = e.Surveyed(
    {"gpu": e.HostSeen({"machine": "gpu7", "GPU": "8 x NVIDIA H100", "driver": "570.86"})},
    {"decode": e.ServiceSeen("gpu", {"version": "0.5.13", "image": "sglang:v0.5.13"})},
)


def with_examples(run, failing, good, symptom="rate"):
    """`eager` cures what `run` shows."""
    story = Story(replace(OUTLINE, triggers={}, hypotheses={})).tell(SURVEY)
    for n in range(3):
        start = [f"10:0{n}:00 listening on port 3000{n}"]
        story.boot((), run, examples=failing, log=[*start, OOM.format(n)], wager={"lot": 0})
        cured = [*start, f"Mar {n} graphs are off"]
        story.boot(("eager",), Run(0, 60, seconds=90), examples=good, log=cured)
    verdict = Verdict("cause_found", {"eager": "cause"}, (("eager",),), symptom=symptom)
    fix = e.FixChosen(("eager",), OUTLINE.toggles["eager"].diff)
    return story.tell(e.Judged(verdict, True), fix).finish()


def crash():
    failing, good = (
        [e.Example("log", went, text, service="decode")]
        for went, text in (("failed", f"{OOM.format(20)}\n... bye"), ("well", "Decode batch"))
    )
    run = Run(13, 16, seconds=30, kinds={"crash": 1}, fatal=True)
    return with_examples(run, failing, good, "lifetime")


def wrong_answer():
    replies = [
        e.Example("reply", went, "Once upon a time. " * 12 + end + " And so on." * 60, "Tell me.")
        for went, end in (("failed", "It is five."), ("well", "It is four."))
    ]
    return with_examples(Run(9, 60, 1, kinds={"differs": 9, "timeout": 1}), replies, ())


def change(accepted):
    stages = {"resources": ("no_oom",), "performance": ("throughput",), "soak": ("clean",)}
    toggles = {"max_bs": OUTLINE.toggles["max_bs"]}
    story = Story(
        Outline("bs", "", ("change",), ("decode",), toggles, change=("max_bs",), stages=stages)
    )
    answers = {"no_oom": PASS, "throughput": PASS, "clean": PASS}
    if not accepted:
        answers = {"no_oom": PASS, "throughput": SLOWER}
    checks = [(name, "stage", answer) for name, answer in answers.items()]
    boot = story.boot(("max_bs",), None, checks, "change")
    stage = None if accepted else "performance"
    return story.tell(e.ChangeJudged(accepted, boot, stage, diff=toggles["max_bs"].diff)).finish()


def ended_with(verdict, outline=OUTLINE):
    return searching(outline).tell(e.Judged(verdict, True), e.FixChosen(None)).finish()


def large(toggles, boots):
    dice = random.Random(1)
    every = {f"toggle_{i}": toggle(f"SETTING_{i}", "1", "0") for i in range(toggles)}
    story = Story(Outline("large", "", ("search",), ("decode",), every))
    for index in range(boots):
        flips = dice.sample(sorted(every), dice.randrange(toggles // 2) if index % 5 else 0)
        story.boot(flips, Run(0 if "toggle_7" in flips else dice.randrange(9), 20))
    found = {**dict.fromkeys(every, "cleared"), "toggle_7": "cause"}
    story.tell(e.Judged(Verdict("cause_found", found, (("toggle_7",),)), True))
    return story.tell(e.FixChosen(("toggle_7",), every["toggle_7"].diff)).finish()


def saying(text):
    """A campaign whose plan and logs say `text` wherever they can."""
    toggles = {
        **OUTLINE.toggles,
        "multi_stream": toggle(text, text, "0"),
        text: toggle("X", "1", text),
    }
    hypotheses = {text: HypothesisOutline(text, (text,), ("triton",))}
    outline = replace(OUTLINE, name=text, question=text, toggles=toggles, hypotheses=hypotheses)
    story = Story(outline)
    story.state = cause_found(outline, CheckResult("fail", text))
    story.tell(
        e.Surveyed({text: e.HostSeen({"GPU": text})}, {text: e.ServiceSeen(text, {text: text})})
    )
    replies = [e.Example("reply", "failed", text, text, text), e.Example("reply", "well", "fine")]
    for _ in range(2):
        story.boot((), Run(1, 2, kinds={text: 1}), examples=replies, log=[text])
        story.boot(("eager",), Run(0, 2), log=["calm"])
    story.tell(e.Began("apply"), e.Noted(text), e.Waiting(text), e.NodeStarted(text))
    story.boot((text,), Run(1, 2), [(text, "record", CheckResult("pass", text))])
    return story.stop("host", text, trouble=text)


def unread():
    """No host could be reached, so the toggles have only their names."""
    bare = dict.fromkeys(OUTLINE.toggles, ToggleOutline((), "restart"))
    return Story(replace(OUTLINE, toggles=bare)).tell(e.Ended("host", "gpu is down.")).state


CAMPAIGNS = {
    "unread": unread,
    "cause_found": cause_found,
    "applied": applied,
    "slowdown": slowdown,
    "crash": crash,
    "wrong_answer": wrong_answer,
    "accepted": lambda: change(accepted=True),
    "rejected": lambda: change(accepted=False),
    "no_cure": lambda: ended_with(Verdict("no_cure", dict.fromkeys(OUTLINE.toggles, "cleared"))),
    "stopped": lambda: searching().stop(),
    "not_restored": lambda: searching().stop("host", "gpu is lost.", "Log in to gpu and look."),
    "killed": lambda: searching().state,
    "no_boots": lambda: Story(OUTLINE).tell(e.Ended("permission", "It needs --allow load.")).state,
    "just_opened": lambda: State(e.Opened(e.FORMAT, Outline("empty", nodes=SEARCH), 0, "", {})),
}
