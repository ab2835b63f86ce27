# yaml-language-server: $schema=../../schemas/site.schema.json
#
# The simulated SGLang deployment in Docker Compose. Nobody else uses it, so anything is allowed.
#
#   docker compose -f plans/compose/compose.yaml up -d
#   bisect run plans/dsv4_corruption.yaml --site plans/sites/lab_compose.yaml
version: 1
allow: outage

vars:
  # As the Compose file publishes them.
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

hosts:
  gpu: {dir: lab}

x-project: &project {host: gpu, dir: ../compose, ready_within: 1m}

services:
  prefill: {<<: *project, compose: {service: prefill}, ready: [prefill_health]}
  decode:  {<<: *project, compose: {service: decode}, ready: [decode_health]}
  router:
    <<: *project
    compose: {service: router}
    needs: [prefill, decode]
    ready: [chat_through_router]

checks:
  prefill_health: {host: gpu, http: "${{ prefill_url }}/health"}
  decode_health:  {host: gpu, http: "${{ decode_url }}/health"}
  chat_through_router:
    host: gpu
    http: ${{ router_url }}/v1/chat/completions
    post: >-
      {"model": "${{ model }}", "max_tokens": 8,
       "messages": [{"role": "user", "content": "Hello"}]}
    expect: {matches: finish_reason}
