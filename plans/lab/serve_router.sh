#!/usr/bin/env bash
# The front door.
set -euo pipefail

exec "${PYTHON:-python3}" -m bisector.lab.sglang.launch_router \
  --pd-disaggregation \
  --prefill "http://127.0.0.1:${PREFILL_PORT:-30001}" \
  --decode "http://127.0.0.1:${DECODE_PORT:-30002}" \
  --host 127.0.0.1 \
  --port "${ROUTER_PORT:-30000}"
