#!/usr/bin/env bash
# GLM-5 on eight GPUs.
set -euo pipefail

exec "${PYTHON:-python3}" -m bisector.lab.vllm.serve /models/GLM-5-NVFP4 \
  --served-model-name glm-5 \
  --host 127.0.0.1 \
  --port "${VLLM_PORT:-28000}" \
  --tensor-parallel-size 8 \
  --gpu-memory-utilization 0.92 \
  --enforce-eager \
  --enable-auto-tool-choice \
  --tool-call-parser glm47
