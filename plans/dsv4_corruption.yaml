# yaml-language-server: $schema=../schemas/plan.schema.json
#
# DeepSeek-V4-Flash on a fork of SGLang 0.5.13: a prefill worker, a decode worker and a router.
# It fits releases up to 1.0.1, given the two flags in `vars`. They ignore a variable that they do
# not know, such as the fork's SM120 and DSV4 ones.
#
#   bisect run plans/dsv4_corruption.yaml                        on the simulated lab
#   bisect run plans/dsv4_corruption.yaml --site SITE --dry-run  on a real deployment
version: 1
name: dsv4-corruption
question: Why do about 15% of concurrent conversations get raw DSML markup in place of a tool call?
site: sites/lab.yaml

vars:
  model: deepseek-v4-flash
  concurrency: 60
  decode_script: serve_decode.sh
  tokenizer: /models/DeepSeek-V4-Flash-NVFP4
  max_bs_flag: --cuda-graph-max-bs # from SGLang 0.5.23, --cuda-graph-max-bs-decode
  eager_flag: --disable-cuda-graph # from SGLang 1.0, --disable-decode-cuda-graph

repro:
  host: gpu
  chat:
    url: ${{ router_url }}/v1
    model: ${{ model }}
    conversations: ${{ concurrency }}
    rounds: 4

audits: [git_state]

hypotheses: # most likely first
  H1:
    claim: the CUTLASS NVFP4 GEMM races under PDL/GDC
    supported_by: [source_uses_pdl]
    toggles: [pdl, deepgemm_pdl]
  H2:
    claim: the custom SM120 indexer selects the wrong keys
    supported_by: [indexer_ignores_offsets]
    toggles: [triton_indexer, mma_flashmla]
  H3:
    claim: the eager decode path, used above 32 requests, is faulty
    toggles: [max_bs]
  H4:
    claim: bf16 index keys have side effects
    toggles: [bf16_index_k]
  H5:
    claim: the NIXL transfer from prefill to decode reuses KV slots
    toggles: [transfer_backend]
    disruption: outage
  H6:
    claim: Triton below 3.6 corrupts scratch memory
    refuted_by: [triton_fixed]
    disruption: read_only

x-switch-off: &off {service: decode, to: 0}

toggles:
  # Does it need company? This changes the load, not the service.
  concurrency: {var: concurrency, to: 1, through: [16, 4, 2]}

  # What the hypotheses suspect.
  pdl:            {<<: *off, env: TRTLLM_ENABLE_PDL}
  deepgemm_pdl:   {<<: *off, env: SGLANG_DEEPGEMM_PDL}
  triton_indexer: {<<: *off, env: SGLANG_SM120_TRITON_INDEXER}
  mma_flashmla:   {<<: *off, env: SGLANG_SM120_MMA_FLASHMLA}
  bf16_index_k:   {<<: *off, env: SGLANG_DSV4_BF16_INDEX_K, applied_if: [index_keys_fp8]}
  max_bs:         {service: decode, flag: "${{ max_bs_flag }}", to: 96, applied_if: [max_bs_96]}
  transfer_backend:
    service: [prefill, decode]
    flag: --disaggregation-transfer-backend
    to: mooncake

  # What nobody suspects. A wide net costs few restarts, because many are flipped at once.
  eager:            {service: decode, flag: "${{ eager_flag }}", applied_if: [graphs_off]}
  graph_padding:    {service: decode, flag: --disable-cuda-graph-padding}
  all_reduce:       {service: decode, flag: --disable-custom-all-reduce}
  shared_experts:   {service: decode, flag: --disable-shared-experts-fusion}
  hicache:          {service: decode, flag: --enable-hierarchical-cache, remove: true, applied_if: [hicache_off]}
  topk_v2:          {service: decode, env: SGLANG_OPT_USE_TOPK_V2, to: 1, applied_if: [topk_v2_on]}
  multi_stream:     {<<: *off, env: SGLANG_OPT_USE_MULTI_STREAM_OVERLAP, applied_if: [overlap_off]}
  prep_in_graph:    {<<: *off, env: SGLANG_PREP_IN_CUDA_GRAPH}
  compressor_v2:    {<<: *off, env: SGLANG_OPT_USE_COMPRESSOR_V2}
  jit_norm:         {<<: *off, env: SGLANG_OPT_USE_JIT_NORM}
  fused_store:      {<<: *off, env: SGLANG_OPT_USE_FUSED_STORE_CACHE}
  fused_wqa_wkv:    {<<: *off, env: SGLANG_OPT_FUSE_WQA_WKV}
  indexer_metadata: {<<: *off, env: SGLANG_OPT_USE_JIT_INDEXER_METADATA}
  swiglu_fusion:    {<<: *off, env: SGLANG_ENABLE_NVFP4_GEMM_SWIGLU_FUSION}
  jit_deepgemm:     {<<: *off, env: SGLANG_ENABLE_JIT_DEEPGEMM}

# What a fix must keep.
guards: [graphs_used, throughput, long_context_recall]

x-server-info: &server_info
  host: gpu
  http: ${{ decode_url }}/server_info

checks:
  # Audits.
  git_state:
    host: gpu
    run: git --no-optional-locks -C ${{ source }} status --short --branch .
  source_uses_pdl:
    host: gpu
    run: grep -rnE --include='*.cu' --include='*.cuh' 'launch_with_pdl|ENABLE_GDC' ${{ source }}
  indexer_ignores_offsets:
    host: gpu
    run: grep -rh --include='*sm120_indexer*' '' ${{ source }}
    expect: {lacks: prefill_offsets}
  triton_fixed:
    host: gpu
    run: cd ${{ source }} && ${{ python }} -B -c 'import triton; print(triton.__version__)'
    expect: {version: ">=3.6"}

  # Proof that a flip took effect. The server overwrites some variables as it starts, so these
  # read what it resolved, not what it was given.
  graphs_off:     {<<: *server_info, count: '"disable_(decode_)?cuda_graph": ?true', expect: {at_least: 1}}
  hicache_off:    {<<: *server_info, json: enable_hierarchical_cache, expect: {equals: false}}
  max_bs_96:
    log: decode
    count: (cuda_graph_max_bs(_decode)?|PhaseConfig\([^)]*max_bs)(=|':\s)96\b
    expect: {at_least: 1}
  # Only the lab logs its switches. Elsewhere these answer `unknown`, and the flips are unverified.
  index_keys_fp8: {log: decode, number: 'BF16_INDEX_K=(\d)', expect: {at_most: 0}}
  overlap_off:    {log: decode, number: 'MULTI_STREAM_OVERLAP=(\d)', expect: {at_most: 0}}
  topk_v2_on:     {log: decode, number: 'USE_TOPK_V2=(\d)', expect: {at_least: 1}}

  # Guards.
  graphs_used:
    log: decode
    of: Decode batch
    share: "cuda graph: True"
    expect: {at_least: 0.8}
  throughput:
    host: gpu
    disruption: load
    run: >-
      ${{ python }} -m ${{ benchmark }} --base-url ${{ router_url }}
      --tokenizer ${{ tokenizer }} --output-file /dev/null
      --dataset-name random-ids --num-prompts 64 --max-concurrency 32
    number: 'Output token throughput \(tok/s\):\s+([\d.]+)'
    expect: {at_least: 95% of baseline}
  long_context_recall:
    host: gpu
    disruption: load
    run: ${{ python }} -m ${{ recall_probe }} --url ${{ router_url }}/v1 --model ${{ model }}
    number: 'recall: ([\d.]+)'
    expect: {at_least: 0.9}
