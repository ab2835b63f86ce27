# yaml-language-server: $schema=../../schemas/site.schema.json
#
# Replicas of the simulated SGLang deployment in lab.yaml, each with its own three processes, in a
# private mirror of the lab's folder. --replicas changes their number, up to ten.
version: 1
allow: outage
replicas: 4

vars:
  ports: 310 # replica 2 listens on 31020, 31021 and 31022
  router_port: ${{ ports }}${{ replica.number }}0
  prefill_port: ${{ ports }}${{ replica.number }}1
  decode_port: ${{ ports }}${{ replica.number }}2
  router_url: http://127.0.0.1:${{ router_port }}
  prefill_url: http://127.0.0.1:${{ prefill_port }}
  decode_url: http://127.0.0.1:${{ decode_port }}

  python: ${{ bisect.python }}
  source: source
  benchmark: bisector.lab.sglang.bench_serving
  recall_probe: bisector.lab.recall

  # The simulation's own knobs, for --set. Empty means the lab's default.
  fault: ""   # the settings that garble replies, such as SGLANG_OPT_USE_JIT_NORM=1
  rate: ""    # the share of conversations that they garble
  free_gb: "" # GPU memory left for CUDA graphs
  release: "" # be as strict as this SGLang: 0.5.13, fork, 0.5.14, 0.5.23 or 1.0.1

hosts:
  gpu: {dir: lab}

services:
  prefill:
    host: gpu
    process: PYTHON=${{ python }} PREFILL_PORT=${{ prefill_port }} bash serve_prefill.sh
    launch: {file: serve_prefill.sh, command: sglang.launch_server}
    ready: [prefill_health]
    ready_within: 30s
  decode:
    host: gpu
    process: >-
      PYTHON=${{ python }} DECODE_PORT=${{ decode_port }}
      LAB_FAULT=${{ fault }} LAB_RATE=${{ rate }} LAB_FREE_GB=${{ free_gb }}
      LAB_RELEASE=${{ release }} bash ${{ decode_script }}
    launch: {file: "${{ decode_script }}", command: sglang.launch_server}
    validate: bash -n ${{ decode_script }}
    ready: [decode_health]
    ready_within: 30s
  router:
    host: gpu
    process: >-
      PYTHON=${{ python }} ROUTER_PORT=${{ router_port }}
      PREFILL_PORT=${{ prefill_port }} DECODE_PORT=${{ decode_port }}
      bash serve_router.sh
    needs: [prefill, decode]
    ready: [chat_through_router]
    ready_within: 30s

checks:
  prefill_health: {host: gpu, http: "${{ prefill_url }}/health"}
  decode_health:  {host: gpu, http: "${{ decode_url }}/health"}
  # /health does not test the KV transfer. A completion through the front door does.
  chat_through_router:
    host: gpu
    http: ${{ router_url }}/v1/chat/completions
    post: >-
      {"model": "${{ model }}", "max_tokens": 8,
       "messages": [{"role": "user", "content": "Hello"}]}
    expect: {matches: finish_reason}
