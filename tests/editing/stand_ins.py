"""Runs a launch script in a real shell, with a stand-in for the server and for each launcher."""

import os
import subprocess

_SERVER = """printf '%s\\0' "$#" "$@" >"$0.seen"; exec /usr/bin/env -0 >>"$0.seen"\n"""
_SKIP = """
while case $1 in {valued}) shift 2 ;; -*) shift ;; *) false ;; esac; do :; done
"""
# Like a container, or a rank on another host, it passes on only the variables that it is told to.
_APART = """
given=(PATH="$PATH")
while case $1 in
  -e|-x|--env)
    if [[ $2 = *=* ]]; then given+=("$2"); elif [[ -v $2 ]]; then given+=("$2=${{!2}}"); fi
    shift 2 ;;
  {valued}) shift 2 ;;
  -*) shift ;;
  *) false ;;
esac; do :; done
"""
_START = 'exec /usr/bin/env -i "${given[@]}" "$@"\n'
_PROGRAMS = {
    "server": _SERVER,
    "vllm": '[ "$1" = serve ] && shift; exec server "$@"\n',
    "python3": 'shift 2; exec server "$@"\n',
    "torchrun": _SKIP.format(valued="--nproc-per-node") + 'shift; exec server "$@"\n',
    "srun": _SKIP.format(valued="-N|-w") + 'exec "$@"\n',
    "mpirun": _APART.format(valued="-n|-H") + _START,
    "docker": "shift" + _APART.format(valued="--name|--gpus|-p|--shm-size") + "shift\n"
    '[[ $1 = -* ]] && set -- server "$@"\n' + _START,
    "ssh": 'shift; exec /usr/bin/env -i PATH="$PATH" bash -c "$*"\n',
    "profiler": 'shift; exec "$@"\n',
    "note_down": "",
    "ray": 'echo "$RAY_MODE" >ray.seen\n',
}


class Shell:
    """A folder in which scripts find the stand-ins, and nothing else of the kind."""

    def __init__(self, folder):
        self.folder = folder
        for name, body in _PROGRAMS.items():
            shell = "bash" if name in ("mpirun", "docker") else "sh"
            (folder / name).write_text(f"#!/bin/{shell}\n{body}")
            (folder / name).chmod(0o755)

    def env(self, **more):
        return {"PATH": f"{self.folder}:{os.defpath}", **more}

    def run(self, script, shell="bash", **env):
        """The arguments and the variables that the server gets."""
        seen = self.folder / "server.seen"
        seen.unlink(missing_ok=True)
        (self.folder / "launch.sh").write_text(script)
        done = subprocess.run(
            [shell, "launch.sh"],
            cwd=self.folder,
            env=self.env(**env),
            capture_output=True,
            stdin=subprocess.DEVNULL,
        )
        assert seen.exists(), (script, done.stderr)
        count, *fields = seen.read_bytes().decode().split("\0")[:-1]
        variables = dict(field.split("=", 1) for field in fields[int(count) :])
        own = ("_", "SHLVL", "PWD", "OLDPWD", "PATH", *env)
        return fields[: int(count)], {k: v for k, v in variables.items() if k not in own}
