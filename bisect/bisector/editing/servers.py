"""Which spellings of a flag are one flag, for the servers whose parsers are known.

Checked against vLLM 0.19.0 and 0.27.1, SGLang 0.5.13, and llama.cpp b9222.
"""

import re
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Server:
    """How one program reads its flags. `Server()` is a program of which nothing is known."""

    name: str = ""
    program: str = ""  # a pattern for its program, module or image
    folds_underscores: bool = False
    dotted_keys: bool = False  # --flag.key VALUE gives one key of a JSON flag
    aliases: str = ""  # groups of names for one flag, between commas
    on_by_default: tuple[str, ...] = ()  # switches that only their --no- form turns off

    @property
    def last_wins(self) -> bool:
        """Whether a flag that is given twice is known to keep its later value."""
        return bool(self.name)

    @cached_property
    def _usual(self) -> dict[str, str]:
        groups = [group.split() for group in self.aliases.split(",")]
        return {name: group[0] for group in groups for name in group}

    def usual(self, flag: str) -> str:
        """The one name that all spellings of this flag come to."""
        name, dot, key = flag.partition(".") if self.dotted_keys else (flag, "", "")
        if self.folds_underscores and name.startswith("--"):
            name = name.replace("_", "-")
        return self._usual.get(name, name) + dot + key

    def spellings(self, flag: str) -> list[str]:
        """The names of this flag, apart from those with underscores."""
        usual = self.usual(flag)
        return [flag, usual, *(name for name in self._usual if self._usual[name] == usual)]

    def has(self, flag: str) -> bool:
        """Whether the flag is known to be this server's own."""
        return flag in self._usual


_VLLM = Server(
    "vLLM",
    r"vllm(?![a-z]|[_-](?:router|proxy))",
    folds_underscores=True,
    dotted_keys=True,
    aliases="""
        --tensor-parallel-size -tp, --pipeline-parallel-size -pp, --data-parallel-size -dp,
        --decode-context-parallel-size -dcp, --prefill-context-parallel-size -pcp,
        --data-parallel-rank -dpn, --data-parallel-start-rank -dpr, --data-parallel-size-local -dpl,
        --data-parallel-address -dpa, --data-parallel-rpc-port -dpp, --data-parallel-backend -dpb,
        --data-parallel-hybrid-lb -dph, --data-parallel-external-lb -dpe, --quantization -q,
        --enable-expert-parallel -ep, --speculative-config -sc, --compilation-config -cc,
        --attention-config -ac, --nnodes -n, --node-rank -r, --host
    """,
    on_by_default=("--enable-prefix-caching", "--enable-chunked-prefill"),
)
# Its parser takes any unambiguous start of a name. Those that people write are listed.
_SGLANG = Server(
    "SGLang",
    r"sglang(?![a-z]|[_-]router)",
    aliases="""
        --tp-size --tensor-parallel-size --tp --tensor-parallel, --model-path --model,
        --dp-size --data-parallel-size --dp, --pp-size --pipeline-parallel-size,
        --ep-size --expert-parallel-size --ep, --attn-cp-size --attention-context-parallel-size,
        --moe-dp-size --moe-data-parallel-size, --dist-init-addr --nccl-init-addr,
        --speculative-draft-model-path --speculative-draft-model,
        --speculative-algorithm --speculative-algo,
        --mem-fraction-static --mem-fraction --mem-frac,
        --disable-radix-cache --disable-radix, --trust-remote-code --trust-remote, --host, --device
    """,
)
_LLAMA_CPP = Server(
    "llama.cpp",
    r"llama[-_]server|llama\.cpp",
    folds_underscores=True,
    aliases="""
        --threads -t, --threads-batch -tb, --ctx-size -c, --n-predict --predict -n, --batch-size -b,
        --ubatch-size -ub, --flash-attn -fa, --kv-offload -kvo, --no-kv-offload -nkvo,
        --no-repack -nr, --cache-type-k -ctk, --cache-type-v -ctv, --defrag-thold -dt,
        --direct-io -dio, --no-direct-io -ndio, --device -dev, --override-tensor -ot,
        --cpu-moe -cmoe, --n-cpu-moe -ncmoe, --n-gpu-layers --gpu-layers -ngl, --split-mode -sm,
        --tensor-split -ts, --main-gpu -mg, --fit -fit, --fit-target -fitt, --fit-ctx -fitc,
        --model -m, --hf-repo -hf -hfr, --hf-file -hff, --verbose --log-verbose -v,
        --verbosity --log-verbosity -lv, --seed -s, --temp --temperature, --backend-sampling -bs,
        --cache-type-k-draft --spec-draft-type-k -ctkd, --cache-type-v-draft --spec-draft-type-v
        -ctvd, --n-gpu-layers-draft --gpu-layers-draft --spec-draft-ngl -ngld,
        --model-draft --spec-draft-model -md, --draft-max --draft --draft-n,
        --draft-min --draft-n-min, --draft-p-min --spec-draft-p-min,
        --ctx-checkpoints --swa-checkpoints -ctxcp, --cache-ram -cram, --kv-unified -kvu,
        --no-kv-unified -no-kvu, --special -sp, --parallel -np, --cont-batching -cb,
        --no-cont-batching -nocb, --mmproj -mm, --alias -a, --embedding --embeddings,
        --rerank --reranking, --timeout -to, --reasoning -rea, --slot-prompt-similarity -sps,
        --host
    """,
)
_KNOWN = (_VLLM, _SGLANG, _LLAMA_CPP)


def server_named(*names: str) -> Server:
    """The server that the first telling name (of a program, a module or an image) stands for."""
    found = (s for name in names for s in _KNOWN if re.search(s.program, name, re.IGNORECASE))
    return next(found, Server())
