# Each name, default and read-back was checked in the source of these releases' wheels.
# None was run on a GPU.
title: SGLang
checked: [0.5.9, 0.5.13, 0.5.14, 0.5.18, 0.5.23, 1.0.1]
package: sglang
command: 'sglang\.launch_server|\bsglang serve\b'

# A launch that has one of these flags is of one of these releases.
release_signs:
  --cuda-graph-max-bs: "<0.5.23"
  --disable-piecewise-cuda-graph: ">=0.5.13,<0.5.23"
  --disable-cuda-graph: "<1"
  --enable-dp-attention: "<1"
  --cuda-graph-max-bs-decode: ">=0.5.14"
  --cuda-graph-config: ">=0.5.14"
  --cuda-graph-backend-decode: ">=0.5.14"
  --disable-decode-cuda-graph: ">=0.5.14"
  --disable-prefill-cuda-graph: ">=0.5.14"

default_port: 30000
conversations: 64
settings:
  config: [--config]
  address: [--host]
  port: [--port]
  tls: [--ssl-certfile]
  model: [--served-model-name, --model-path, --model, serve]
  api_key: [--api-key]
  tools: [--tool-call-parser]

cautions:
  --disaggregation-mode: >-
    A prefill or decode worker of SGLang completes only the requests that come through its router.
    Put the router's address in repro.chat.url and checks.answers.

x-info: &info {url: /server_info, equals: true}

suspects:
  cuda_graph:
    - flag: --disable-cuda-graph
      costly: true
      releases: "<1"
      read_back: {<<: *info, json: disable_cuda_graph}
    - flag: --disable-decode-cuda-graph
      costly: true
      releases: ">=0.5.14"
      read_back: {<<: *info, json: disable_decode_cuda_graph}
  prefill_graph:
    - flag: --disable-piecewise-cuda-graph
      releases: ">=0.5.13,<0.5.14"
      read_back: {<<: *info, json: disable_piecewise_cuda_graph}
    - flag: --disable-prefill-cuda-graph
      releases: ">=0.5.14"
      read_back: {<<: *info, json: disable_prefill_cuda_graph}
  graph_padding:
    flag: --disable-cuda-graph-padding
    read_back: {<<: *info, json: disable_cuda_graph_padding}
  overlap_schedule:
    flag: --disable-overlap-schedule
    costly: true
    read_back: {<<: *info, json: disable_overlap_schedule}
  radix_cache:
    flag: --disable-radix-cache
    costly: true
    also_remove: [--enable-hierarchical-cache] # the server does not start with both
    read_back: {<<: *info, json: disable_radix_cache}
  chunked_prefix_cache:
    flag: --disable-chunked-prefix-cache
    read_back: {<<: *info, json: disable_chunked_prefix_cache}
  chunked_prefill:
    flag: --chunked-prefill-size
    costly: true
    to: -1
    read_back: {<<: *info, json: chunked_prefill_size, equals: -1}
  custom_all_reduce:
    flag: --disable-custom-all-reduce
    read_back: {<<: *info, json: disable_custom_all_reduce}
  shared_experts_fusion:
    flag: --disable-shared-experts-fusion
    read_back: {<<: *info, json: disable_shared_experts_fusion}
  flashinfer_autotune:
    flag: --disable-flashinfer-autotune
    read_back: {<<: *info, json: disable_flashinfer_autotune}

  # Off by default, so suspects only where the launch turns them on.
  hicache:
    flag: --enable-hierarchical-cache
    remove: true
    read_back: {<<: *info, json: enable_hierarchical_cache, equals: false}
  torch_compile:
    flag: --enable-torch-compile
    remove: true
    read_back: {<<: *info, json: enable_torch_compile, equals: false}
  two_batch_overlap:
    flag: --enable-two-batch-overlap
    remove: true
    read_back: {<<: *info, json: enable_two_batch_overlap, equals: false}
  speculation:
    flag: --speculative-algorithm
    remove: true
    read_back: {<<: *info, json: speculative_algorithm, equals: "null"}
  kv_cache_dtype:
    flag: --kv-cache-dtype
    to: auto
    only_if_set: true
    read_back: {<<: *info, json: kv_cache_dtype, equals: auto}

  # Kernel switches that are on by default, taken from 0.5.13's environ.py. Write 0, since `off` is
  # invalid. The server reports none of them, and overwrites some on some GPUs, so there is
  # nothing to read back.
  jit_deepgemm:         {env: SGLANG_ENABLE_JIT_DEEPGEMM, to: 0}
  fused_metadata_copy:  {env: SGLANG_USE_FUSED_METADATA_COPY, to: 0, releases: "<0.5.18"}
  deepgemm_pdl:         {env: SGLANG_DEEPGEMM_PDL, to: 0, releases: ">=0.5.13"}
  deepgemm_hc_prenorm:  {env: SGLANG_OPT_DEEPGEMM_HC_PRENORM, to: 0, releases: ">=0.5.13"}
  dsa_fuse_topk:        {env: SGLANG_DSA_FUSE_TOPK, to: 0, releases: ">=0.5.13"}
  autotune_cache:       {env: SGLANG_FLASHINFER_AUTOTUNE_CACHE, to: 0, releases: ">=0.5.13"}
  fp8_wo_a_gemm:        {env: SGLANG_OPT_FP8_WO_A_GEMM, to: 0, releases: ">=0.5.13"}
  fused_hash_topk:      {env: SGLANG_OPT_USE_FUSED_HASH_TOPK, to: 0, releases: ">=0.5.13"}
  fused_wqa_wkv:        {env: SGLANG_OPT_FUSE_WQA_WKV, to: 0, releases: ">=0.5.13"}
  indexer_metadata:     {env: SGLANG_OPT_USE_JIT_INDEXER_METADATA, to: 0, releases: ">=0.5.13"}
  mhc_post:             {env: SGLANG_OPT_USE_TILELANG_MHC_POST, to: 0, releases: ">=0.5.13"}
  mhc_pre:              {env: SGLANG_OPT_USE_TILELANG_MHC_PRE, to: 0, releases: ">=0.5.13"}
  multi_stream_overlap: {env: SGLANG_OPT_USE_MULTI_STREAM_OVERLAP, to: 0, releases: ">=0.5.13"}
  topk_v2:              {env: SGLANG_OPT_USE_TOPK_V2, to: 0, releases: ">=0.5.13"}
  all_reduce_v2:        {env: SGLANG_OPT_USE_CUSTOM_ALL_REDUCE_V2, to: 0, releases: ">=0.5.13,<1"}
  compressor_v2:        {env: SGLANG_OPT_USE_COMPRESSOR_V2, to: 0, releases: &brief ">=0.5.13,<0.5.18"}
  fused_store_cache:    {env: SGLANG_OPT_USE_FUSED_STORE_CACHE, to: 0, releases: *brief}
  jit_ep_activation:    {env: SGLANG_OPT_USE_JIT_EP_ACTIVATION, to: 0, releases: *brief}
  jit_fused_topk:       {env: SGLANG_OPT_USE_JIT_KERNEL_FUSED_TOPK, to: 0, releases: *brief}
  jit_norm:             {env: SGLANG_OPT_USE_JIT_NORM, to: 0, releases: *brief}
  nvfp4_swiglu_fusion:  {env: SGLANG_ENABLE_NVFP4_GEMM_SWIGLU_FUSION, to: 0, releases: *brief}
  prep_in_cuda_graph:   {env: SGLANG_PREP_IN_CUDA_GRAPH, to: 0, releases: *brief}
  swiglu_clamp_fusion:  {env: SGLANG_OPT_SWIGLU_CLAMP_FUSION, to: 0, releases: *brief}
