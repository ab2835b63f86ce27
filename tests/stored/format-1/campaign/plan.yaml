version: 1
name: stored
allow: restart
services:
  app:
    commands: {restart: cp app.conf running.conf}
    ready: [runs]
checks:
  runs: {run: test -s running.conf}
repro:
  run: sh repro.sh
toggles:
  cache: {file: app.conf, key: cache, to: off}
  workers: {file: app.conf, key: workers, to: 1}
