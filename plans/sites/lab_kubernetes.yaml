# yaml-language-server: $schema=../../schemas/site.schema.json
#
# Copies of the simulated vLLM server in ../kubernetes/vllm.yaml, in kubectl's current namespace.
#
#   kubectl apply -f plans/kubernetes/vllm.yaml
#   bisect run plans/glm5_cudagraph.yaml --site plans/sites/lab_kubernetes.yaml
version: 1
allow: restart # of the copies. The Deployment is only read
replicas: 3

vars:
  vllm_url: http://127.0.0.1:${{ replica.port }}
  python: ${{ bisect.python }}
  benchmark: bisector.lab.vllm.bench

hosts:
  gpu: {} # where kubectl and the benchmark run: this machine

services:
  vllm:
    host: gpu
    kubernetes: {workload: deployment/glm5, port: 8000}
    ready: [vllm_answers]

checks:
  # vLLM's /health generates nothing, so ask for a real completion.
  vllm_answers:
    host: gpu
    http: ${{ vllm_url }}/v1/chat/completions
    post: '{"model": "glm-5", "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 8}'
    expect: {matches: finish_reason}
