#!/usr/bin/env bash
# The prefill worker: four ranks, on GPUs 0 to 3.
set -euo pipefail

export CUDA_VISIBLE_DEVICES=0,1,2,3
export SGLANG_DSV4_BF16_INDEX_K=1

exec "${PYTHON:-python3}" -m bisector.lab.sglang.launch_server \
  --model-path /models/DeepSeek-V4-Flash-NVFP4 \
  --served-model-name deepseek-v4-flash \
  --host 127.0.0.1 \
  --port "${PREFILL_PORT:-30001}" \
  --tp-size 4 \
  --disaggregation-mode prefill \
  --disaggregation-transfer-backend nixl \
  --enable-metrics
