"""A worker's flags and environment, resolved the way SGLang resolves them."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .releases import EAGER, Release

BF16_INDEX_K = "SGLANG_DSV4_BF16_INDEX_K"
MULTI_STREAM = "SGLANG_OPT_USE_MULTI_STREAM_OVERLAP"
_TOPK_V2 = "SGLANG_OPT_USE_TOPK_V2"

_OFF_BY_DEFAULT = (BF16_INDEX_K, "SGLANG_SM120_TRITON_INDEXER", "SGLANG_SM120_MMA_FLASHMLA")
_ON_BY_DEFAULT = (
    MULTI_STREAM,
    _TOPK_V2,
    "TRTLLM_ENABLE_PDL",
    "SGLANG_DEEPGEMM_PDL",
    "SGLANG_PREP_IN_CUDA_GRAPH",
    "SGLANG_OPT_USE_COMPRESSOR_V2",
    "SGLANG_OPT_USE_JIT_NORM",
    "SGLANG_OPT_USE_FUSED_STORE_CACHE",
    "SGLANG_OPT_FUSE_WQA_WKV",
    "SGLANG_OPT_USE_JIT_INDEXER_METADATA",
    "SGLANG_OPT_USE_TILELANG_MHC_POST",
    "SGLANG_OPT_USE_FUSED_HASH_TOPK",
    "SGLANG_OPT_SWIGLU_CLAMP_FUSION",
    "SGLANG_ENABLE_NVFP4_GEMM_SWIGLU_FUSION",
    "SGLANG_ENABLE_JIT_DEEPGEMM",
    "SGLANG_FLASHINFER_AUTOTUNE_CACHE",
    "SGLANG_OPT_USE_CUSTOM_ALL_REDUCE_V2",
)
_BARE_FLAGS = (
    "--disable-chunked-prefix-cache",
    "--disable-cuda-graph-padding",
    "--disable-custom-all-reduce",
    "--disable-flashinfer-autotune",
    "--disable-overlap-schedule",
    "--disable-piecewise-cuda-graph",
    "--disable-radix-cache",
    "--disable-shared-experts-fusion",
    "--disaggregation-decode-enable-radix-cache",
    "--enable-hierarchical-cache",
    "--enable-metrics",
    "--trust-remote-code",
)
_TRUTHS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


class Settings(NamedTuple):
    """A worker's flags, and the on/off switches from its environment."""

    flags: argparse.Namespace
    switches: dict[str, bool]
    release: Release

    @property
    def captures_graphs(self) -> bool:
        """Whether CUDA graphs are on, by either flag."""
        return not (self.flags.disable_cuda_graph or self.flags.disable_decode_cuda_graph)

    def reported(self) -> dict[str, Any]:
        """The flags, under the names that this release logs and serves."""
        fields = dict(vars(self.flags))
        if EAGER[1] not in self.release.eager_flags:
            del fields["disable_decode_cuda_graph"]
        if self.release.has_phases:
            fields["cuda_graph_max_bs_decode"] = fields.pop("cuda_graph_max_bs")
        return fields

    def as_text(self) -> dict[str, str]:
        """Every setting under the name that a script uses, with on and off as 1 and 0."""
        flags = {"--" + name.replace("_", "-"): value for name, value in vars(self.flags).items()}
        flags[EAGER[0]] = not self.captures_graphs
        return {
            name: str(int(value) if isinstance(value, bool) else value)
            for name, value in {**flags, **self.switches}.items()
        }


def read_flags(argv: list[str], release: Release) -> argparse.Namespace:
    """Parses a worker's command line."""
    parser = argparse.ArgumentParser(prog="sglang.launch_server", allow_abbrev=False)
    parser.add_argument("--model-path", required=True)
    parser.add_argument("--served-model-name")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=30000)
    parser.add_argument("--tp-size", "--tp", type=int, default=1)
    parser.add_argument("--mem-fraction-static", type=float, default=0.85)
    parser.add_argument(*release.max_bs_flags, dest="cuda_graph_max_bs", type=int, default=32)
    parser.set_defaults(disable_cuda_graph=False, disable_decode_cuda_graph=False)
    parser.add_argument("--chunked-prefill-size", type=int, default=8192)
    parser.add_argument("--tool-call-parser")
    parser.add_argument("--disaggregation-mode", choices=("prefill", "decode"), required=True)
    parser.add_argument(
        "--disaggregation-transfer-backend", choices=("mooncake", "nixl"), default="mooncake"
    )
    for flag in (*_BARE_FLAGS, *release.eager_flags):
        parser.add_argument(flag, action="store_true")
    flags = parser.parse_args(argv)
    if release.strict and flags.disaggregation_mode == "decode":
        flags.disable_radix_cache = not flags.disaggregation_decode_enable_radix_cache
    if flags.enable_hierarchical_cache and flags.disable_radix_cache:
        parser.error("--enable-hierarchical-cache and --disable-radix-cache exclude each other")
    return flags


def read_switches(environ: Mapping[str, str], warn: Callable[[str], None]) -> dict[str, bool]:
    """Reads the on/off switches from the environment, and warns of invalid values."""
    switches = {**dict.fromkeys(_OFF_BY_DEFAULT, False), **dict.fromkeys(_ON_BY_DEFAULT, True)}
    for name in sorted(switches.keys() & environ.keys()):
        if environ[name].lower() in _TRUTHS:
            switches[name] = _TRUTHS[environ[name].lower()]
        else:
            warn(f"Invalid value for {name}: {environ[name]!r}, using the default")
    # On these GPUs the server overwrites it, whatever the environment says.
    switches[_TOPK_V2] = False
    return switches
