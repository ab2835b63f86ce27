# yaml-language-server: $schema=../../schemas/plan.schema.json
#
# A real llama-server with one bad flag among innocent ones. run.sh sets the variables.
version: 1
name: llama-refusals
question: Why does llama-server refuse some conversations?
allow: restart

vars:
  server: llama-server
  model: smollm2.gguf
  port: 28080
  url: http://127.0.0.1:${{ port }}

services:
  llama:
    process: LLAMA_SERVER=${{ server }} MODEL=${{ model }} PORT=${{ port }} bash serve.sh
    launch: {file: serve.sh, command: LLAMA_SERVER}
    ready: [answers]
    ready_within: 2m

checks:
  answers:
    http: ${{ url }}/v1/chat/completions
    post: '{"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}'

repro:
  chat:
    url: ${{ url }}/v1
    model: smollm2
    conversations: 4
    requests: requests.jsonl
    max_tokens: 2
    fails_if: [http_error]

toggles:
  batch:          {flag: --batch-size, to: 2048}
  micro_batch:    {flag: --ubatch-size, to: 512}
  context:        {flag: --ctx-size, to: 2048}
  temperature:    {flag: --temp, to: 0}
  top_k:          {flag: --top-k, to: 10}
  repeat_penalty: {flag: --repeat-penalty, to: 1.0}
  metrics:        {flag: --metrics, remove: true}
  batching:       {flag: --no-cont-batching}
