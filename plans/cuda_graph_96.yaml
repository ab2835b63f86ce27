# yaml-language-server: $schema=../schemas/plan.schema.json
#
# Verifies one change to the decode worker of dsv4_corruption.yaml (SGLang 0.5.13), once that
# plan's fix is in place. A 200 from /health proves little, so four stages follow the restart.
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

toggles:
  max_bs: {service: decode, flag: --cuda-graph-max-bs, to: 96}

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
  configured_96:      {log: decode, expect: {matches: 'PhaseConfig\(.*max_bs=96\b'}}
  all_ranks_captured: {log: decode, count: Capture cuda graph end, expect: {at_least: 4}}
  no_oom:             {log: decode, expect: {lacks: "(?i)out of memory|CUDA error"}}
  memory_to_spare:
    log: decode
    number: 'Capture cuda graph end.*avail mem=([\d.]+) GB'
    take: min
    expect: {at_least: 2}

  # Correctness. A timeout is neither corruption nor a pass, and the heavier load may see some.
  clean_60x4: {repro: {concurrency: 60, rounds: 4}, expect: {clean: true, max_errors: 0}}
  clean_96x3: {repro: {concurrency: 96, rounds: 3}, expect: {clean: true, max_errors: 10}}

  # Coverage. Conversations seldom make a batch above 32, so they leave the new graphs untried.
  pure_decode:
    host: gpu
    disruption: load
    run: >-
      ${{ python }} -m ${{ benchmark }} --base-url ${{ router_url }} --dataset-name random-ids
      --num-prompts ${{ decode_batch }} --max-concurrency ${{ decode_batch }}
      --random-input-len 8 --random-output-len 1024 --random-range-ratio 1
  peak_96:
    log: decode
    number: 'Decode batch, #running-req: (\d+),.*cuda graph: True'
    take: max
    expect: {at_least: 96}
  no_eager_fallback: {log: decode, count: "Decode batch.*cuda graph: False", expect: {at_most: 0}}

  # Performance, at a concurrency that had no graph before.
  throughput:
    host: gpu
    disruption: load
    run: >-
      ${{ python }} -m ${{ benchmark }} --base-url ${{ router_url }}
      --dataset-name random-ids --num-prompts 128 --max-concurrency 64
    number: 'Output token throughput \(tok/s\):\s+([\d.]+)'
    expect: {at_least: 103% of baseline}
