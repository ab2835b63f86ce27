"""How SGLang's releases differ in what a plan can see: flags, `/server_info` and the log."""

from __future__ import annotations

from typing import NamedTuple

MAX_BS = ("--cuda-graph-max-bs", "--cuda-graph-max-bs-decode")
EAGER = ("--disable-cuda-graph", "--disable-decode-cuda-graph")

_CAPTURED = "Capture cuda graph end. Time elapsed: {:.2f} s. mem usage={:.2f} GB. "
_CAPTURED_TARGET = "Capture target decode CUDA graph end. elapsed={:.2f} s, mem usage={:.2f} GB, "


class Release(NamedTuple):
    """What a worker accepts and reports when it stands for one release."""

    version: str
    max_bs_flags: tuple[str, ...]
    eager_flags: tuple[str, ...]
    has_phases: bool  # graphs are set for each phase, and `cuda_graph_max_bs` is not reported
    captured: str  # how a rank starts its line once it has its graphs
    logs_a_dict: bool = False  # of its arguments, in place of `ServerArgs(...)`
    strict: bool = True


# It takes every spelling and reports more than any real server, so that any plan has a lab.
LENIENT = Release("0.5.13", MAX_BS, EAGER, False, _CAPTURED, strict=False)

RELEASES = {
    "0.5.13": Release("0.5.13", MAX_BS[:1], EAGER[:1], False, _CAPTURED),
    # Only its log is known. For the rest, it is taken to have what came with `PhaseConfig`.
    "fork": Release("0.5.13", MAX_BS, EAGER, True, _CAPTURED),
    "0.5.14": Release("0.5.14", MAX_BS, EAGER, True, _CAPTURED_TARGET),
    "0.5.23": Release("0.5.23", MAX_BS[1:], EAGER, True, _CAPTURED_TARGET, logs_a_dict=True),
    "1.0.1": Release("1.0.1", MAX_BS[1:], EAGER[1:], True, _CAPTURED_TARGET, logs_a_dict=True),
}


def release_named(name: str) -> Release:
    """The release that LAB_RELEASE names. Raises ValueError."""
    if name and name not in RELEASES:
        raise ValueError(f"LAB_RELEASE must be one of {', '.join(RELEASES)}, not {name!r}")
    return RELEASES[name] if name else LENIENT
