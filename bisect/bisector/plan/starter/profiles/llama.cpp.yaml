# Checked by running llama-server from conda-forge's CPU builds of these releases, with each flip.
title: llama.cpp
checked: [8224, 8646, 9222]
package: llama.cpp
command: '(?i)llama[-_]server|llama\.cpp:server'

default_port: 8080
default_model: default # a server with one model answers to any name
conversations: 8
settings:
  address: [--host, LLAMA_ARG_HOST]
  port: [--port, LLAMA_ARG_PORT]
  prefix: [--api-prefix]
  tls: [--ssl-cert-file]
  model: [--alias, LLAMA_ARG_ALIAS]
  api_key: [--api-key, --api-key-file, LLAMA_API_KEY]

# Tool calls need it, and it is on by default anyway.
keep: [--jinja]

suspects:
  prompt_cache:
    flag: --no-cache-prompt
    costly: true
    replaces: [--cache-prompt]
  cache_ram:
    flag: --cache-ram
    to: 0 # which turns this cache off
    read_back: {line: prompt cache is (en|dis)abled, has: is disabled}
  flash_attention:
    flag: --flash-attn
    to: off
    also_remove: [--cache-type-v] # a quantised V cache does not start without it
    read_back: {line: flash_attn +=, has: = disabled} # 9222 does not log it by default
  continuous_batching:
    flag: --no-cont-batching
    costly: true
    replaces: [--cont-batching]
  one_slot:
    flag: --parallel
    costly: true
    to: 1
    read_back: {url: /props, json: total_slots, equals: 1}
  repack:
    flag: --no-repack
    replaces: [--repack]
  op_offload:
    flag: --no-op-offload
    replaces: [--op-offload]

  # Off by default, so suspects only where the launch turns them on.
  kv_unified:
    flag: --kv-unified
    remove: true
    read_back: {line: kv_unified +=, has: = false}
  k_cache_type: {flag: --cache-type-k, to: f16, only_if_set: true}
  v_cache_type: {flag: --cache-type-v, to: f16, only_if_set: true}
  cache_reuse:  {flag: --cache-reuse, remove: true}
