"""The simulated GPUs: their memory, and the clock that every reported speed rests on."""

from __future__ import annotations

import random

from .settings import BF16_INDEX_K, MULTI_STREAM, Settings

DEFAULT_FREE_GB = 15.56
_GRAPH_GB_A_REQUEST = 0.57 / 96

# Milliseconds a decode step. With graphs they give about 561, 711 and 760 tokens/s at batches of
# 32, 64 and 96; with overlap 448 at 32; and without graphs 657 at 64.
_STEP_MS = 22.5
_STEP_MS_A_REQUEST = 1.07
_OVERLAP_MS = 14.5
_EAGER_MS = 7.0
_EAGER_FLOOR_MS = 95.0  # launching kernels one by one takes this long, however small the batch
_NOISE = 0.005

_FP8_EXACT_TOKENS = 8000
_FP8_RECALL = 0.4


def graph_gb(settings: Settings) -> float:
    """The memory that the CUDA graphs take, in GB."""
    return float(settings.flags.cuda_graph_max_bs * _GRAPH_GB_A_REQUEST)


def uses_graph(settings: Settings, batch: int) -> bool:
    """Whether a batch of this size runs in a CUDA graph."""
    return settings.captures_graphs and batch <= settings.flags.cuda_graph_max_bs


def step_seconds(settings: Settings, batch: int, dice: random.Random) -> float:
    """The simulated time of one decode step, with noise."""
    step = _STEP_MS + _STEP_MS_A_REQUEST * batch
    if not uses_graph(settings, batch):
        step = max(step + _EAGER_MS, _EAGER_FLOOR_MS)
    if settings.switches[MULTI_STREAM]:
        step += _OVERLAP_MS
    return step * dice.gauss(1, _NOISE) / 1000


def recalls(settings: Settings, prompt_tokens: int, dice: random.Random) -> bool:
    """Whether the model recalls a fact. With index keys in fp8, a long context loses some."""
    exact = settings.switches[BF16_INDEX_K] or prompt_tokens <= _FP8_EXACT_TOKENS
    return exact or dice.random() < _FP8_RECALL
