#!/usr/bin/env bash
# The planted fault: two slots share the context, which leaves 256 tokens for each.
set -euo pipefail

exec "$LLAMA_SERVER" \
  --model "$MODEL" \
  --host 127.0.0.1 \
  --port "$PORT" \
  --threads 1 \
  --ctx-size 512 \
  --parallel 2 \
  --batch-size 512 \
  --ubatch-size 128 \
  --temp 0.8 \
  --top-k 40 \
  --repeat-penalty 1.1 \
  --no-warmup \
  --metrics
