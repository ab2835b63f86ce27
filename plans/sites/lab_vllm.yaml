# yaml-language-server: $schema=../../schemas/site.schema.json
#
# A simulated vLLM server on this machine, started and stopped by bisect, with one log a boot.
version: 1
allow: restart

vars:
  vllm_port: 28000
  vllm_url: http://127.0.0.1:${{ vllm_port }}
  python: ${{ bisect.python }}
  benchmark: bisector.lab.vllm.bench

hosts:
  gpu: {dir: lab}

services:
  vllm:
    host: gpu
    process: PYTHON=${{ python }} VLLM_PORT=${{ vllm_port }} bash serve_glm5.sh
    launch: {file: serve_glm5.sh, command: vllm.serve}
    validate: bash -n serve_glm5.sh
    ready: [vllm_answers]
    ready_within: 30s

checks:
  # vLLM's /health generates nothing, so ask for a real completion.
  vllm_answers:
    host: gpu
    http: ${{ vllm_url }}/v1/chat/completions
    post: '{"model": "glm-5", "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 8}'
    expect: {matches: finish_reason}
