#!/usr/bin/env bash
# Four slots that share one quantised KV cache, and reuse prompts from it.
set -euo pipefail

exec llama-server \
  --model "${MODEL:-smollm2.gguf}" \
  --host 127.0.0.1 \
  --port 28080 \
  --threads 1 \
  --ctx-size 1024 \
  --parallel 4 \
  --flash-attn on \
  --cache-type-k q4_0 \
  --cache-prompt \
  --kv-unified
