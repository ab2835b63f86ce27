#!/usr/bin/env bash
# Fetches llama-server and a small model into .cache/llama, once. It needs micromamba.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=$(cd "$here/../.." && pwd)/.cache/llama
model=$cache/smollm2-135m-instruct.gguf

if [ ! -x "$cache/env/bin/llama-server" ]; then
  command -v micromamba >/dev/null || { echo "Install micromamba to fetch llama.cpp." >&2; exit 2; }
  micromamba create --yes --quiet --prefix "$cache/env" --channel conda-forge 'llama.cpp=9222=cpu*'
fi
if [ ! -f "$model" ]; then
  "${PYTHON:-python3}" -m venv "$cache/venv"
  "$cache/venv/bin/pip" install --quiet gguf huggingface_hub safetensors
  HF_HUB_CACHE=$cache/hub "$cache/venv/bin/python" "$here/convert.py" \
    HuggingFaceTB/SmolLM2-135M-Instruct "$model.part"
  mv "$model.part" "$model"
fi
