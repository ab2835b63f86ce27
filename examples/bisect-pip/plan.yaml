version: 1
name: widget-upgrade
question: Which release of widget makes the server fail?
allow: restart
vars: {port: 8000}
services:
  app:
    process: .venv/bin/python server.py ${{ port }}
    ready: [answers]
checks:
  answers: {http: "http://127.0.0.1:${{ port }}/"}
repro:
  run: .venv/bin/python repro.py ${{ port }}
toggles:
  widget: {pip: widget, to: 1.0, python: .venv/bin/python, wheels: wheels}
