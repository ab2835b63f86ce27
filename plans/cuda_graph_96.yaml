# yaml-language-server: $schema=../schemas/plan.schema.json
#
# Verifies one change to the decode worker of dsv4_corruption.yaml, once that plan's fix is in
# place. A 200 from /health proves little, so four stages follow the restart. The log's patterns fit
# that fork, and SGLang from 0.5.13 to 1.0.1.
#
#   bisect run plans/cuda_graph_96.yaml          verify, then roll back
#   bisect run plans/cuda_graph_96.yaml --keep   verify, and keep it if it is accepted
version: 1
name: cuda-graph-96
question: Can decode capture CUDA graphs for batches of up to 96, and does it pay?
site: sites/lab.yaml

vars:
  model: deepseek-v4-flash
  concurrency: 60
  rounds: 4
  decode_batch: 96
  decode_script: serve_decode_fixed.sh
  tokenizer: /models/DeepSeek-V4-Flash-NVFP4
  max_bs_flag: --cuda-graph-max-bs # from SGLang 0.5.23, --cuda-graph-max-bs-decode

toggles:
  max_bs: {service: decode, flag: "${{ max_bs_flag }}", to: 96}

change:
  toggles: [max_bs]
  stages:
    resources: [configured_96, all_ranks_captured, memory_to_spare, no_oom]
    correctness: [clean_60x4, clean_96x3]
    coverage: [pure_decode, peak_96, no_eager_fallback]
    performance: [throughput]

repro:
  host: gpu
  chat:
    url: ${{ router_url }}/v1
    model: ${{ model }}
    conversations: ${{ concurrency }}
    rounds: ${{ rounds }}

checks:
  # Resources: it took effect, and it fits.
  configured_96:
    log: decode
    count: (cuda_graph_max_bs(_decode)?|PhaseConfig\([^)]*max_bs)(=|':\s)96\b
    expect: {at_least: 1}
  all_ranks_captured:
    log: decode
    count: Capture (cuda|target (decode|verify) CUDA) graph end
    expect: {at_least: 4}
  no_oom: {log: decode, expect: {lacks: "(?i)out of memory|CUDA error"}}
  memory_to_spare:
    log: decode
    number: 'Capture .*graph end.*avail mem=([\d.]+) GB'
    take: min
    expect: {at_least: 2}

  # Correctness. A timeout is neither corruption nor a pass, and the heavier load sees many: the
  # run that was accepted by hand had 49.
  clean_60x4: {repro: {concurrency: 60, rounds: 4}, expect: {clean: true, max_errors: 0}}
  clean_96x3: {repro: {concurrency: 96, rounds: 3}, expect: {clean: true, max_errors: 55}}

  # Coverage. Conversations seldom make a batch above 32, so they leave the new graphs untried.
  pure_decode:
    host: gpu
    disruption: load
    run: >-
      ${{ python }} -m ${{ benchmark }} --base-url ${{ router_url }}
      --tokenizer ${{ tokenizer }} --output-file /dev/null --dataset-name random-ids
      --num-prompts ${{ decode_batch }} --max-concurrency ${{ decode_batch }}
      --random-input-len 8 --random-output-len 1024 --random-range-ratio 1
  peak_96:
    log: decode
    number: 'Decode batch.*#running-req: (\d+),.*cuda graph: True'
    take: max
    expect: {at_least: 96}
  no_eager_fallback: {log: decode, count: "Decode batch.*cuda graph: False", expect: {at_most: 0}}

  # Performance, at a concurrency that had no graph before.
  throughput:
    host: gpu
    disruption: load
    run: >-
      ${{ python }} -m ${{ benchmark }} --base-url ${{ router_url }}
      --tokenizer ${{ tokenizer }} --output-file /dev/null
      --dataset-name random-ids --num-prompts 128 --max-concurrency 64
    number: 'Output token throughput \(tok/s\):\s+([\d.]+)'
    expect: {at_least: 103% of baseline}
