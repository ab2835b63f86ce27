# yaml-language-server: $schema=../../schemas/site.schema.json
#
# Three systemd units on a GPU host, reached over SSH, with people using the service.
# Copy this file, change the addresses, paths and timings, and read the dry run first:
#
#   bisect run plans/dsv4_corruption.yaml --site plans/sites/production.yaml --dry-run
version: 1
allow: restart # one worker at a time; taking the whole service down needs --allow outage

vars:
  # As the GPU host sees them.
  router_port: 30000
  prefill_port: 30001
  decode_port: 30002
  router_url: http://127.0.0.1:${{ router_port }}
  prefill_url: http://127.0.0.1:${{ prefill_port }}
  decode_url: http://127.0.0.1:${{ decode_port }}

  python: /srv/llm/venv/bin/python
  source: /srv/llm/sglang
  decode_script: serve_decode.sh
  tokenizer: /models/DeepSeek-V4-Flash-NVFP4 # the model's folder, for the benchmark
  # Modules for `python -m`. The probe is a plain OpenAI client that comes with bisect: install
  # bisector for the Python above, or name a probe of your own.
  benchmark: sglang.bench_serving # from SGLang 1.0, sglang.benchmark.serving
  recall_probe: bisector.lab.recall

hosts:
  gpu: {ssh: ops@gpu1.example, sudo: true, dir: /srv/llm}

services:
  prefill:
    host: gpu
    systemd: sglang-dsv4-prefill
    launch: {file: serve_prefill.sh, command: sglang.launch_server}
    validate: bash -n serve_prefill.sh
    ready: [prefill_health]
    ready_within: 5m
    restart_takes: 80s
  decode:
    host: gpu
    systemd: sglang-dsv4-decode
    launch: {file: "${{ decode_script }}", command: sglang.launch_server}
    validate: bash -n ${{ decode_script }}
    ready: [decode_health]
    ready_within: 5m
    restart_takes: 80s
  router:
    host: gpu
    systemd: sglang-dsv4-router
    needs: [prefill, decode]
    ready: [chat_through_router]
    ready_within: 3m # it can take two minutes to notice that a worker is back

# Uncommitted work in the source tree is saved under a ref before anything else happens.
checkpoints:
  - {host: gpu, repo: "${{ source }}"}

gates:
  window: {from: "22:00", to: "06:00", zone: Europe/Berlin}
  before_restart: [decode_idle]
  wait: 12h
  abort_unless: [router_alive]
  budget: {restarts: 80, time: 8h, downtime: 2h}
  lease: 2m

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
  router_alive: {host: gpu, http: "${{ router_url }}/health"}
  decode_idle:
    host: gpu
    prometheus: ${{ decode_url }}/metrics
    metric: sglang:num_running_reqs
    expect: {at_most: 0}
