"""The flagship's answer. Run as a script, it checks the result.json that it is given."""

import json
import sys
from pathlib import Path


def assert_flagship_answer(result):
    assert result["outcome"] == "cause_found", result["outcome"]
    assert result["causes"] == [["bf16_index_k", "eager", "multi_stream"]], result["causes"]
    assert result["fix"] == ["multi_stream"], result["fix"]
    rejected = {cure["toggles"][0]: cure["rejected_by"] for cure in result["cures"]}
    assert rejected == {
        "bf16_index_k": ["long_context_recall"],
        "eager": ["graphs_used", "throughput"],
        "multi_stream": [],
    }, rejected
    assert result["toggles"]["hicache"] in ("reduces", "cleared"), result["toggles"]
    assert result["toggles"]["topk_v2"] == "not_applied", result["toggles"]
    refuted = dict.fromkeys(("H1", "H2", "H3", "H6"), "refuted")
    assert result["hypotheses"] == {**refuted, "H4": "confirmed", "H5": "untested"}, result[
        "hypotheses"
    ]
    assert result["triggers"] == {"concurrency": "needed"}, result["triggers"]
    assert result["restored"]


if __name__ == "__main__":
    assert_flagship_answer(json.loads(Path(sys.argv[1]).read_text()))
