#!/usr/bin/env bash
# The decode worker, with the fix for garbled tool calls in place.
# --disable-overlap-schedule avoids a deadlock, and must stay.
set -euo pipefail

export CUDA_VISIBLE_DEVICES=4,5,6,7
export SGLANG_DSV4_BF16_INDEX_K=1
export SGLANG_SM120_TRITON_INDEXER=1
export SGLANG_SM120_MMA_FLASHMLA=1
export TRTLLM_ENABLE_PDL=1
export SGLANG_OPT_USE_MULTI_STREAM_OVERLAP=0

exec "${PYTHON:-python3}" -m bisector.lab.sglang.launch_server \
  --model-path /models/DeepSeek-V4-Flash-NVFP4 \
  --served-model-name deepseek-v4-flash \
  --host 127.0.0.1 \
  --port "${DECODE_PORT:-30002}" \
  --tp-size 4 \
  --disaggregation-mode decode \
  --disaggregation-transfer-backend nixl \
  --mem-fraction-static 0.85 \
  --cuda-graph-max-bs 32 \
  --tool-call-parser deepseekv4 \
  --disable-overlap-schedule \
  --disaggregation-decode-enable-radix-cache \
  --enable-hierarchical-cache \
  --enable-metrics
