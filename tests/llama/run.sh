#!/usr/bin/env bash
# A campaign against a real llama-server, which must name the flag planted in serve.sh.
# The server and the model are fetched once, into .cache/. It needs micromamba.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../.." && pwd)
bin=$(cd "$root" && cd "${VENV:-.venv}/bin" && pwd)
cache=$root/.cache/llama
server=$cache/env/bin/llama-server
model=$cache/smollm2-135m-instruct.gguf

if [ ! -x "$server" ]; then
  command -v micromamba >/dev/null || { echo "Install micromamba to fetch llama.cpp." >&2; exit 2; }
  micromamba create --yes --quiet --prefix "$cache/env" --channel conda-forge 'llama.cpp=*=cpu*'
fi
if [ ! -f "$model" ]; then
  "$bin/python" -m venv "$cache/venv"
  "$cache/venv/bin/pip" install --quiet gguf huggingface_hub safetensors
  HF_HUB_CACHE=$cache/hub "$cache/venv/bin/python" "$here/convert.py" \
    HuggingFaceTB/SmolLM2-135M-Instruct "$model.part"
  mv "$model.part" "$model"
fi

work=$(mktemp -d "$cache/run.XXXXXX")
cp "$here"/{plan.yaml,serve.sh,requests.jsonl} "$work"
"$bin/bisect" run "$work/plan.yaml" --dir "$work/campaign" --json \
  --set server="$server" --set model="$model" "$@" >"$work/result.json"

cmp "$here/serve.sh" "$work/serve.sh"
"$bin/python" - "$work/result.json" <<'PYTHON'
import json, sys

result = json.load(open(sys.argv[1]))
if result["causes"] != [["context"]] or not result["restored"]:
    sys.exit(f"Expected the cause 'context' and a restored service; see {sys.argv[1]}")
print(f"Found the planted --ctx-size in {result['restarts']} restarts.")
PYTHON
