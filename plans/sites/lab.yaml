# yaml-language-server: $schema=../../schemas/site.schema.json
#
# A simulated SGLang deployment on this machine: three processes that bisect starts and stops.
# Nobody else uses it, so anything is allowed. The plan names the model and the decode script.
version: 1
allow: outage

vars:
  router_port: 30000
  prefill_port: 30001
  decode_port: 30002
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
