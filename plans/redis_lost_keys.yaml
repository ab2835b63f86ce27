# yaml-language-server: $schema=../schemas/plan.schema.json
#
# A real Redis that loses keys it has acknowledged. It needs redis-server and redis-cli, and
# starts a server of its own.
#
#   bisect run plans/redis_lost_keys.yaml
version: 1
name: redis-lost-keys
question: Why do some orders vanish from Redis after it has acknowledged them?
allow: restart

vars:
  redis_port: 27379

hosts:
  shop: {dir: redis}

services:
  redis:
    host: shop
    process: redis-server redis.conf --port ${{ redis_port }}
    ready: [answers]
    ready_within: 30s

repro:
  host: shop
  run: ${{ bisect.python }} repro.py ${{ redis_port }}

hypotheses:
  H1: {claim: expiry removes the wrong keys, toggles: [expire_effort, lazy_expire, hz]}
  H2: {claim: writes are lost with dropped connections, toggles: [idle_timeout, keepalive]}
  H3: {claim: orders are evicted to make room for cached pages, toggles: [limit, policy]}

toggles:
  expire_effort: {file: redis.conf, key: active-expire-effort, to: 1}
  lazy_expire:   {file: redis.conf, key: lazyfree-lazy-expire, to: no}
  hz:            {file: redis.conf, key: hz, to: 10}
  idle_timeout:  {file: redis.conf, key: timeout, to: 0}
  keepalive:     {file: redis.conf, key: tcp-keepalive, to: 300}
  limit:         {file: redis.conf, key: maxmemory, to: 0}
  policy:        {file: redis.conf, key: maxmemory-policy, to: volatile-lru}
  samples:       {file: redis.conf, key: maxmemory-samples, to: 10}
  rehashing:     {file: redis.conf, key: activerehashing, to: no}
  dynamic_hz:    {file: redis.conf, key: dynamic-hz, to: yes}
  lazy_delete:   {file: redis.conf, key: lazyfree-lazy-server-del, to: no}
  databases:     {file: redis.conf, key: databases, to: 16}

# Lifting the limit would end the failure too, until the machine ran out of memory.
guards: [memory_bounded]

checks:
  answers:
    host: shop
    run: redis-cli -p ${{ redis_port }} ping
    expect: {matches: PONG}
  memory_bounded:
    host: shop
    run: redis-cli -p ${{ redis_port }} info memory
    number: 'maxmemory:(\d+)'
    expect: {at_least: 1}
