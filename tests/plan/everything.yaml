# Uses nearly every key of the format.
version: 1
name: café
question: Why are the replies garbled?
allow: restart
vars: {port: 30002, clients: 60, url: "http://127.0.0.1:${{ port }}", api_key: open-sesame}
x-decode: &decode {service: decode, to: 0}
hosts:
  gpu: {ssh: -p 2222 ops@gpu1.example, sudo: true, dir: /srv/llm}
  near: {dir: near}
services:
  router:
    process: ./router --port ${{ port }}
    host: near
    dir: router
    needs: [decode, cache]
    ready: health
    timeout: 30s
  decode:
    host: gpu
    systemd: sglang-decode
    launch: {file: serve.sh, command: sglang.launch_server}
    validate: bash -n serve.sh
    ready: [health]
    stopped: [memory_free]
    ready_within: 1h30m
    restart_takes: 80s
    warm_up: ./warm.sh
    drain: ./drain.sh
    undrain: ./undrain.sh
  cache:
    commands: {start: sh start.sh, stop: sh stop.sh}
    log: cache.log
    ready: [pong]
checks:
  health: {http: "${{ url }}/health", post: "{}", headers: {Authorization: Bearer tok-123456}, expect: {status: [200, 204]}}
  pong: {run: redis-cli ping, timeout: 500ms, expect: {matches: PONG, exit: 0}}
  memory_free: {run: ./used.sh, number: '(\d+) MiB', take: max, expect: {at_most: 500}}
  triton: {host: gpu, dir: src, run: ./version.sh, expect: {version: 3.6}}
  idle: {prometheus: "${{ url }}/metrics", metric: "sglang:running", labels: {rank: 0}, expect: {at_most: 0}}
  graphs: {log: decode, of: Decode batch, share: "cuda graph: True", expect: {at_least: 80%}}
  mentions: {log: cache, count: graph}
  resolved: {http: "${{ url }}/info", json: args.overlap, expect: {equals: false}}
  speed: {repro: {clients: 32}, metric: tokens, expect: {at_least: 95% of baseline, max_errors: 2}}
repro:
  host: gpu
  chat:
    url: ${{ url }}/v1
    model: flash
    conversations: ${{ clients }}
    max_tokens: 64
    fails_if: [markup_leak, timeout]
    headers: {x-api-key: "${{ api_key }}"}
  takes: 40s
  timeout: 5m
  on_timeout: failed
  min_attempts: 300
  metric: {name: p95_ms, worse: higher, matters: 20%}
toggles:
  overlap: {<<: *decode, env: OVERLAP, applied_if: resolved, conflicts: [eager]}
  eager: {service: decode, flag: --disable-cuda-graph}
  hicache: {service: decode, flag: --hicache, remove: true}
  batch: {service: decode, flag: --max-bs, to: 96, by: 8}
  limit: {service: cache, file: redis.conf, key: maxmemory, to: 0644, append: true, through: [1mb, 2mb]}
  text: {service: cache, file: redis.conf, find: save 60 1, replace: ""}
  pages: {service: cache, apply: "./set ${{ value }}", revert: ./reset, from: 0, to: 8, by: 1, timeout: 1m}
  older: {service: decode, git: src, to: v1.10, build: make}
  backend:
    service: [decode, router]
    all:
      - {env: BACKEND, to: off}
      - {service: cache, file: redis.conf, key: port, remove: true}
  clients: {var: clients, to: 1, through: [16, 4]}
hypotheses:
  H1: {claim: the transfer is at fault, toggles: backend, disruption: outage}
  H2: {claim: an old compiler, refuted_by: [triton], supported_by: pong}
  H3: {claim: load, toggles: [clients, eager]}
audits: [idle, triton]
record: mentions
guards: [graphs, speed]
checkpoints: [{host: gpu, repo: src}]
steps:
  fill: {run: ./fill.sh, host: gpu, needs: [audits], before: baseline}
  note: {run: ./note.sh, disruption: read_only, needs: triton}
gates:
  window: {from: 22:00, to: 06:00, zone: Europe/Berlin, days: [mon, Tuesday]}
  before_restart: [idle]
  abort_unless: health
  wait: 2h
  budget: {restarts: 40, time: 6h, downtime: 1h}
  lease: 90s
  notify: ./page-me.sh
search: {confidence: 0.995, max_flips: 8}
