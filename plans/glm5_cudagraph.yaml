# yaml-language-server: $schema=../schemas/plan.schema.json
#
# GLM-5 on vLLM, found running with --enforce-eager. With n-gram speculation its log hardly
# mentions CUDA graphs, which casts doubt on them. Mentions are weak evidence: this plan records
# them, and lets throughput over several boots decide.
#
#   bisect run plans/glm5_cudagraph.yaml
version: 1
name: glm5-cudagraph
question: What holds GLM-5 at 20 tokens/s, and do CUDA graphs do anything?
site: sites/lab_vllm.yaml

repro:
  host: gpu
  run: ${{ python }} -m ${{ benchmark }} --base-url ${{ vllm_url }} --model glm-5
  metric: {name: tokens_per_s, worse: lower, matters: 20%}

hypotheses:
  H1: {claim: running without CUDA graphs is what makes it slow, toggles: [enforce_eager]}
  H2: {claim: any gain comes from n-gram speculation instead, toggles: [ngram]}

toggles:
  enforce_eager: {flag: --enforce-eager, remove: true, applied_if: [not_eager]}
  ngram:
    flag: --speculative-config
    to: '{"method": "ngram", "num_speculative_tokens": 4, "prompt_lookup_max": 4}'
    applied_if: [speculating]

# Read on every boot, and shown side by side.
record: [graph_mentions, logged_tokens_per_s]

checks:
  not_eager:      {log: vllm, expect: {matches: enforce_eager=False}}
  speculating:    {log: vllm, expect: {matches: "speculative_config=.*ngram"}}
  graph_mentions: {log: vllm, count: "(?i)cuda ?graph|graph capturing"}
  logged_tokens_per_s:
    log: vllm
    number: 'Avg generation throughput: ([\d.]+)'
    take: mean
