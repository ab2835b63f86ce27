# The simulated deployment as three containers, for ../sites/lab_compose.yaml. The lab needs only
# Python, so its code is mounted into a plain image.
name: bisect-lab

x-lab: &lab
  image: ${LAB_IMAGE:-python:3.11-slim}
  init: true
  working_dir: /lab
  volumes:
    - ${LAB_CODE:-../../bisect/bisector/lab}:/lab/bisector/lab:ro

services:
  prefill:
    <<: *lab
    ports: ["127.0.0.1:${PREFILL_PORT:-30001}:30001"]
    environment:
      CUDA_VISIBLE_DEVICES: 0,1,2,3
      SGLANG_DSV4_BF16_INDEX_K: "1"
    command: >
      python3 -m bisector.lab.sglang.launch_server
      --model-path /models/DeepSeek-V4-Flash-NVFP4
      --served-model-name deepseek-v4-flash
      --host 0.0.0.0
      --port 30001
      --tp-size 4
      --disaggregation-mode prefill
      --disaggregation-transfer-backend nixl
      --enable-metrics

  decode:
    <<: *lab
    ports: ["127.0.0.1:${DECODE_PORT:-30002}:30002"]
    environment:
      CUDA_VISIBLE_DEVICES: 4,5,6,7
      SGLANG_DSV4_BF16_INDEX_K: "1"
      SGLANG_SM120_TRITON_INDEXER: "1"
      SGLANG_SM120_MMA_FLASHMLA: "1"
      TRTLLM_ENABLE_PDL: "1"
    # --disable-overlap-schedule avoids a deadlock, and must stay.
    command: >
      python3 -m bisector.lab.sglang.launch_server
      --model-path /models/DeepSeek-V4-Flash-NVFP4
      --served-model-name deepseek-v4-flash
      --host 0.0.0.0
      --port 30002
      --tp-size 4
      --disaggregation-mode decode
      --disaggregation-transfer-backend nixl
      --mem-fraction-static 0.85
      --cuda-graph-max-bs 32
      --tool-call-parser deepseekv4
      --disable-overlap-schedule
      --disaggregation-decode-enable-radix-cache
      --enable-hierarchical-cache
      --enable-metrics

  router:
    <<: *lab
    ports: ["127.0.0.1:${ROUTER_PORT:-30000}:30000"]
    depends_on: [prefill, decode]
    command: >
      python3 -m bisector.lab.sglang.launch_router
      --pd-disaggregation
      --prefill http://prefill:30001
      --decode http://decode:30002
      --host 0.0.0.0
      --port 30000
