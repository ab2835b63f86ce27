# yaml-language-server: $schema=../schemas/plan.schema.json
#
# A real llama-server, with no planted fault. This is the draft of `bisect init llama/serve.sh`,
# with a heading of its own and the last three lines of the repro added.
#
#   make llama                                           fetches the server and a small model
#   MODEL=/your.gguf bisect run plans/llama_greedy.yaml  uses the llama-server on PATH
version: 1
name: llama-greedy
question: Why do greedy answers change when llama-server is under load?
allow: restart
search: {goal: fix}

hosts:
  server: {dir: llama}

services:
  serve:
    host: server
    process: bash serve.sh
    launch: {file: serve.sh}
    validate: bash -n serve.sh
    ready: [answers]
    ready_within: 20m

repro:
  chat:
    url: "http://127.0.0.1:28080/v1"
    model: default
    conversations: 8
    requests: llama/requests.jsonl
    max_tokens: 8
    fails_if: [differs]

toggles:
  prompt_cache: {all: [{flag: --cache-prompt, remove: true}, {flag: --no-cache-prompt}]}
  cache_ram: {flag: --cache-ram, to: 0, applied_if: [cache_ram_applied]}
  flash_attention: {flag: --flash-attn, to: off, applied_if: [flash_attention_applied]}
  continuous_batching: {flag: --no-cont-batching}
  one_slot: {flag: --parallel, to: 1, applied_if: [one_slot_applied]}
  repack: {flag: --no-repack}
  op_offload: {flag: --no-op-offload}
  kv_unified: {flag: --kv-unified, remove: true, applied_if: [kv_unified_applied]}
  k_cache_type: {flag: --cache-type-k, to: f16}

hypotheses:
  defaults:
    claim: an optimisation that is on by default is faulty
    toggles: [cache_ram, flash_attention, repack, op_offload]
  launch:
    claim: a setting that the launch chose is at fault
    toggles: [kv_unified, k_cache_type]
  costly:
    claim: a main feature is at fault, which costs much speed to turn off
    toggles: [prompt_cache, continuous_batching, one_slot]

checks:
  answers:
    host: server
    http: "http://127.0.0.1:28080/v1/chat/completions"
    post: '{"model": "default", "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 8}'
    expect: {matches: finish_reason}
  cache_ram_applied: {log: serve, of: "prompt cache is (en|dis)abled", share: is disabled, expect: {at_least: 1}}
  flash_attention_applied: {log: serve, of: flash_attn +=, share: "= disabled", expect: {at_least: 1}}
  one_slot_applied: {host: server, http: "http://127.0.0.1:28080/props", json: total_slots, expect: {equals: 1}}
  kv_unified_applied: {log: serve, of: kv_unified +=, share: "= false", expect: {at_least: 1}}
