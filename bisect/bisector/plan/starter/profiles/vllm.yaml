# Each name, default and read-back was checked in the source of these releases' wheels.
# None was run on a GPU.
title: vLLM
checked: [0.11.2, 0.19.0, 0.27.1, 0.35.0]
package: vllm
command: '\bvllm[ .]serve\b|vllm\.entrypoints\.(openai\.api_server|cli\.main)|vllm[\w-]*:\S+ (\S+ )?--'

default_port: 8000
conversations: 64
settings:
  config: [--config]
  address: [--host]
  port: [--port]
  tls: [--ssl-certfile]
  model: [--served-model-name, serve, --model]
  api_key: [--api-key, VLLM_API_KEY]
  tools: [--enable-auto-tool-choice]

# The engine logs its resolved settings on this line.
x-config: &config {line: Initializing a V1 LLM engine}

suspects:
  cuda_graph:
    flag: --enforce-eager
    costly: true
    replaces: [--no-enforce-eager]
    read_back: {<<: *config, has: enforce_eager=True}
  # These three are on by default, so removing their flags would change nothing.
  prefix_caching:
    flag: --no-enable-prefix-caching
    costly: true
    replaces: [--enable-prefix-caching]
    read_back: {<<: *config, has: enable_prefix_caching=False}
  chunked_prefill:
    flag: --no-enable-chunked-prefill
    costly: true
    replaces: [--enable-chunked-prefill]
    read_back: {<<: *config, has: enable_chunked_prefill=False}
  async_scheduling: # off by default in 0.11.2; only 0.19.0 logs it
    flag: --no-async-scheduling
    replaces: [--async-scheduling]
    read_back: {line: Asynchronous scheduling is, has: disabled}
  custom_all_reduce:
    flag: --disable-custom-all-reduce
    replaces: [--no-disable-custom-all-reduce]
    read_back: {<<: *config, has: disable_custom_all_reduce=True}
  flashinfer_autotune:
    flag: --no-enable-flashinfer-autotune
    replaces: [--enable-flashinfer-autotune]
    releases: ">=0.19"

  # Off by default, so suspects only where the launch turns them on.
  speculation:
    flag: --speculative-config
    remove: true
    read_back: {<<: *config, has: speculative_config=None}
  kv_cache_dtype:
    flag: --kv-cache-dtype
    to: auto
    only_if_set: true
    read_back: {<<: *config, has: kv_cache_dtype=auto}

  # The server reads these as numbers, and reports none of them.
  compile_cache:         {env: VLLM_DISABLE_COMPILE_CACHE, to: 1}
  deep_gemm:             {env: VLLM_USE_DEEP_GEMM, to: 0}
  deep_gemm_e8m0:        {env: VLLM_USE_DEEP_GEMM_E8M0, to: 0}
  fused_grouped_topk:    {env: VLLM_USE_FUSED_MOE_GROUPED_TOPK, to: 0}
  shared_experts_stream: {env: VLLM_DISABLE_SHARED_EXPERTS_STREAM, to: 1}
  symm_mem_all_reduce:   {env: VLLM_ALLREDUCE_USE_SYMM_MEM, to: 0}
  flashinfer_fp8_gemm:   {env: VLLM_BLOCKSCALE_FP8_GEMM_FLASHINFER, to: 0, releases: ">=0.19"}
  flashinfer_sampler:    {env: VLLM_USE_FLASHINFER_SAMPLER, to: 0, releases: ">=0.27"}
  flashinfer_all_reduce: {env: VLLM_ALLREDUCE_USE_FLASHINFER, to: 0, releases: ">=0.35"}
