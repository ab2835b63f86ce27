#!/usr/bin/env bash
# Runs plans/llama_greedy.yaml against a real llama-server. Options go to `bisect run`.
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
  micromamba create --yes --quiet --prefix "$cache/env" --channel conda-forge 'llama.cpp=9222=cpu*'
fi
if [ ! -f "$model" ]; then
  "$bin/python" -m venv "$cache/venv"
  "$cache/venv/bin/pip" install --quiet gguf huggingface_hub safetensors
  HF_HUB_CACHE=$cache/hub "$cache/venv/bin/python" "$here/convert.py" \
    HuggingFaceTB/SmolLM2-135M-Instruct "$model.part"
  mv "$model.part" "$model"
fi

PATH=$cache/env/bin:$PATH MODEL=$model \
  exec "$bin/python" "$here/hunt.py" "$(mktemp -d "$cache/run.XXXXXX")" "$@"
