"""Looks past `env`, `mpirun`, `docker run` and their like to the program that they start."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bisector.editing.script.words import NAME, Word, is_flag
from bisector.editing.servers import Server, server_named

ENGINES = ("docker", "podman", "nerdctl")
MPI = ("mpirun", "mpiexec", "orterun")
SANDBOXES = ("apptainer", "singularity")
SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash")
_ASSIGNMENT = re.compile(rf"{NAME}\+?=")
_PYTHON = re.compile(r"python[\d.]*|pypy[\d.]*|.*\$\{?(?i:\w*PYTHON|PY).*")
_SURE_START = re.compile(r"python[\d.]* -m|(?:vllm|sglang) serve")
_RUNS_TEXT = re.compile(r"-[A-Za-z]*c[A-Za-z]*")
_IMAGE = re.compile(r"\$\{?\w*(IMAGE|IMG|TAG|SIF|CONTAINER)|\w/[\w./-]+:\w", re.IGNORECASE)
_ENGINE_OPTION = re.compile(
    r"-[ev]|-it|--(?:env|env-file|rm|gpus|name|ipc|net|network|shm-size|volume|mount|entrypoint)"
)


@dataclass(frozen=True)
class _Wrapper:
    """How a wrapper's own words are told from the command after them.

    One with few options lists those that take a value. A launcher has many, and lists the rest.
    """

    valued: str = ""
    bare: str | None = None
    paired: str = ""  # options that take two words
    operands: int = 0  # the words between its options and the program
    verbs: str = ""  # it is a wrapper only with one of these after it
    clusters: bool = True  # -it is -i -t, and -N1 is -N 1


_ENGINE = _Wrapper(
    bare="""-d -i -t -P -q --detach --interactive --tty --rm --init --privileged --read-only
    --publish-all --no-healthcheck --oom-kill-disable --sig-proxy --quiet --replace --rmi
    --env-host --no-hosts --http-proxy --use-api-socket --disable-content-trust""",
    operands=1,
    verbs="run create exec",
)
_MPIRUN = _Wrapper(
    bare="""allow-run-as-root oversubscribe nooversubscribe tag-output timestamp-output q quiet v
    verbose display-map display-allocation report-bindings merge-stderr-to-stdout use-hwthread-cpus
    nolocal pernode bynode byslot bycore bind-to-core bind-to-socket enable-recovery l prepend-rank
    genvall genvnone envall envnone print-rank-map leave-session-attached""",
    paired="mca gmca prtemca pmixmca genv env",
    clusters=False,
)
_SANDBOX = _Wrapper(
    "-B --bind --env --env-file -H --home --pwd --cwd -W --workdir -o --overlay --mount -S "
    "--scratch --no-mount --network --hostname",
    operands=1,
    verbs="exec run",
)
_CONDA = _Wrapper("-n -p -r --name --prefix --cwd --root-prefix", verbs="run")
_WRAPPERS = {
    "exec": _Wrapper("-a"),
    "command": _Wrapper(),
    "time": _Wrapper("-f -o"),
    "env": _Wrapper("-u --unset -C --chdir"),
    "nohup": _Wrapper(),
    "setsid": _Wrapper(),
    "nice": _Wrapper("-n --adjustment"),
    "ionice": _Wrapper("-c -n --class --classdata"),
    "stdbuf": _Wrapper("-i -o -e"),
    "prlimit": _Wrapper(),
    "tini": _Wrapper(),
    "dumb-init": _Wrapper(),
    "numactl": _Wrapper(
        "-N -m -C -i -p --cpunodebind --membind --physcpubind --interleave --preferred"
    ),
    "taskset": _Wrapper(operands=1),
    "chrt": _Wrapper(operands=1),
    "timeout": _Wrapper("-s -k --signal --kill-after", operands=1),
    "flock": _Wrapper("-w -E --timeout", operands=1),
    "gosu": _Wrapper(operands=1),
    "sudo": _Wrapper("-u -g -D --user --group --chdir"),
    "doas": _Wrapper("-u"),
    "systemd-run": _Wrapper("-u -p -E --unit --property --setenv --uid --slice --description"),
    "runuser": _Wrapper("-u -g --user --group"),
    "screen": _Wrapper("-S -dmS -dmLS -LdmS -c -t -Logfile", clusters=False),
    "uv": _Wrapper(
        "-p --python --with --project --directory --extra --group --env-file", verbs="run"
    ),
    "poetry": _Wrapper(verbs="run"),
    "pixi": _Wrapper("-e --environment --manifest-path", verbs="run"),
    **dict.fromkeys(("conda", "mamba", "micromamba"), _CONDA),
    **dict.fromkeys(ENGINES, _ENGINE),
    **dict.fromkeys(MPI, _MPIRUN),
    **dict.fromkeys(SANDBOXES, _SANDBOX),
    "srun": _Wrapper(
        bare="""-l -u -v -K -k -O -Q -s -E -X -Z -H -I --label --unbuffered --verbose --quiet --pty
        --overlap --exclusive --exact --overcommit --oversubscribe --kill-on-bad-exit --no-kill
        --preserve-env --contiguous --multi-prog --use-min-nodes --spread-job --disable-status
        --container-mount-home --no-container-mount-home --container-remap-root --container-writable
        --no-container-remap-root --container-readonly --container-entrypoint --propagate
        --no-container-entrypoint --immediate --whole"""
    ),
}
# They run a Python script or module in several processes, so they stand where `python` would.
_TORCHRUN = _Wrapper(
    bare="""m module standalone no-python no_python run-path run_path use-env use_env multi_gpu
    multi-gpu cpu use_deepspeed use_fsdp no_local_rank no_ssh force_multi debug q quiet""",
    clusters=False,
)
_TORCHRUNS = ("torchrun", "deepspeed", "torch.distributed.run", "torch.distributed.launch")
LAUNCHERS = (*ENGINES, *MPI, *SANDBOXES, *_TORCHRUNS, "accelerate", "srun")
_SSH = _Wrapper("-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w", operands=1)
_TMUX = _Wrapper("-s -n -c -t -e -x -y -F")


@dataclass(frozen=True)
class Layer:
    """One wrapper, or (with no name) one `NAME=value` before the program."""

    name: str
    word: Word  # the last word of its name, such as the `run` of `docker run`
    options: tuple[Word, ...] = ()


@dataclass(frozen=True)
class Invocation:
    """A command's words, cut at the program."""

    leading: tuple[Word, ...]  # assignments, wrappers and their options
    layers: tuple[Layer, ...]
    program: Word
    target: tuple[Word, ...]  # an interpreter's options and its module or script
    arguments: tuple[Word, ...]
    text: tuple[Word, ...] = ()  # the words that a shell reads again, as in `sh -c TEXT`
    image: Word | None = None  # of the container, if it runs in one

    @property
    def wrappers(self) -> tuple[str, ...]:
        """The names of its wrappers, outermost first."""
        return tuple(layer.name for layer in self.layers if layer.name)

    @property
    def name(self) -> str:
        """The program's name, without its folder."""
        return self.program.value.strip('"').rpartition("/")[2]

    @property
    def words(self) -> tuple[Word, ...]:
        """All of its words, in order."""
        return (*self.leading, self.program, *self.target, *self.arguments)

    @property
    def runs(self) -> Word:
        """The word that best names what is run: the module or script, or else the program."""
        return self.target[-1] if self.target else self.program

    @property
    def runs_a_script(self) -> bool:
        """Whether it runs a file of shell commands."""
        by_shell = self.program.name in SHELLS and bool(self.target)
        return not self.text and (by_shell or self.runs.name.endswith(".sh"))

    @cached_property
    def server(self) -> Server:
        """The known server that it starts. An image counts only if its entry point is used."""
        runs = self.runs
        if runs is self.image:
            return server_named(runs.likely or runs.value, runs.origin)
        name = runs.name
        named = "" if name.endswith((".sh", ".py")) else name
        # What follows the image may be a model's name, for the entry point.
        is_model = not self.target and re.fullmatch(r"\w[\w.-]*/[\w.-]+|.*MODEL.*", runs.value)
        image = self.image if is_model else None
        held = runs.origin if re.fullmatch(rf'"?\$\{{?{NAME}\}}?"?', runs.value) else ""
        named = named if runs.likely or not held else f"{named} {held}"
        return server_named(named, (image.likely or image.value) if image else "")


def is_assignment(word: Word) -> bool:
    """Whether the word is of the form NAME=value."""
    return _ASSIGNMENT.match(word.known) is not None


def unwrap(
    words: Sequence[Word], own: Sequence[str] = (), program_at: int | None = None
) -> Invocation | None:
    """Splits a command into wrappers, program and arguments. None if it runs no program.

    `own` are the script's functions that run their arguments. `program_at` is where the program is
    known to be written, so that an unknown word before it is a wrapper.
    """
    layers: list[Layer] = []
    index, image = 0, None
    while index < len(words):
        word, name = words[index], words[index].name
        after_env = bool(layers) and [each.name for each in layers if each.name][-1:] == ["env"]
        if is_assignment(word) or (after_env and _lists_variables(word)):
            layers.append(Layer("", word))
            index += 1
        elif found := _wrapper_at(words, index, _Wrapper() if name in own else _WRAPPERS.get(name)):
            layer, index = found
            layers.append(layer)
            if name in (*ENGINES, *SANDBOXES):
                image = words[index - 1]
                if _uses_entry_point(layer, words[index:]):  # the image stands as the program
                    call = _invocation(words, index - 1, layers, _entry_point(layer))
                    return replace(call, image=image)
        elif later := _after_unknown_wrapper(words, index, program_at):
            layers.append(Layer(name, word, tuple(words[index + 1 : later])))
            index = later
        else:
            return replace(_invocation(words, index, layers, name), image=image)
    return None


def _wrapper_at(
    words: Sequence[Word], index: int, wrapper: _Wrapper | None
) -> tuple[Layer, int] | None:
    """The wrapper that begins at `index`, and where the command after it begins."""
    if wrapper is None:
        return None
    name = words[index].name
    if wrapper.verbs:
        verbs = wrapper.verbs.split()
        near = range(index + 1, min(index + 5, len(words)))
        index = next((at for at in near if words[at].value in verbs), 0)
        if not index or "compose" in [words[at].value for at in near if at < index]:
            return None
    end = _after_options(words, index + 1, wrapper)
    rest = words[end : end + 1]
    if name in ("runuser", "flock") and any(w.value == "-c" for w in words[index : end + 1]):
        return None
    if name in LAUNCHERS and (end > len(words) or not (rest or wrapper.operands)):
        return None  # its options were misread, so it is taken for the program
    options = words[index + 1 : end - (name in (*ENGINES, *SANDBOXES))]
    return Layer(name, words[index], tuple(options)), end


def _uses_entry_point(layer: Layer, rest: Sequence[Word]) -> bool:
    """Whether the words after an image are arguments, and not a command."""
    return bool(_entry_point(layer)) or not rest or is_flag(rest[0]) or rest[0].spreads


def _entry_point(layer: Layer) -> str:
    """The name of the program that `--entrypoint` gives, if it gives one."""
    for at, word in enumerate(layer.options):
        if word.value == "--entrypoint":
            return "".join(following.name for following in layer.options[at + 1 : at + 2])
        if word.known.startswith("--entrypoint="):
            return word.name.rpartition("=")[2]
    return ""


def _invocation(words: Sequence[Word], program: int, layers: list[Layer], name: str) -> Invocation:
    first = _after_target(words, program, name)
    target, arguments = tuple(words[program + 1 : first]), tuple(words[first:])
    launcher = next((w for w in (words[program], *target) if w.name in LAUNCHERS), None)
    if launcher and target and launcher is not target[-1]:
        layers = [*layers, Layer(launcher.name, launcher, target[:-1])]
    text = _text(name, words[program + 1 :])
    if text:
        target, arguments = (), tuple(words[program + 1 :])
    return Invocation(
        tuple(words[:program]), tuple(layers), words[program], target, arguments, text
    )


def _after_unknown_wrapper(words: Sequence[Word], index: int, program_at: int | None) -> int:
    """Where the command begins, if the word at `index` is seen to be a wrapper. Else 0."""
    word = words[index]
    if word.start == program_at or _text(word.name, words[index + 1 :]):
        return 0
    if word.name in ("eval", "ssh", "tmux", *ENGINES) or _PYTHON.fullmatch(word.name):
        return 0
    for at in range(index + 1, len(words)):
        later = words[at]
        if later.start == program_at:
            return at
        if later.name in SHELLS and _text(later.name, words[at + 1 :]):
            return at
        after = words[at + 1].value if at + 1 < len(words) else ""
        # A held command may be handed to a logger, so it counts only if it is written here.
        if later.home is word.home and _SURE_START.fullmatch(f"{later.name} {after}"):
            return at
        prefix = all(not each.literal and not each.known for each in words[index:at])
        if prefix and (_starts_command(later) or server_named(later.name).name) and later.literal:
            return at
    return 0


def _starts_command(word: Word) -> bool:
    return word.name in (*_WRAPPERS, *_TORCHRUNS) or bool(_PYTHON.fullmatch(word.name))


def _lists_variables(word: Word) -> bool:
    return word.spreads or bool(
        re.match(r"\$\((?!which|command)|\$\{?(?!\w*VENV)\w*(ENV|VARS)\b(?!\}?/)", word.source)
    )


def _after_options(words: Sequence[Word], index: int, wrapper: _Wrapper) -> int:
    operands = wrapper.operands
    while index < len(words):
        word = words[index]
        if word.value == "--" and not operands:
            return index + 1
        if word.known.startswith("-"):
            index += 1 + _values_taken(word, words[index + 1 : index + 2], wrapper)
        elif (wrapper.bare or wrapper.verbs) and _stands_for_options(words, index, wrapper):
            index += 1
        elif operands:
            index, operands = index + 1, operands - 1
            if not operands and wrapper.verbs:
                return index  # what follows an image is the container's
        else:
            break
    return index + operands


def _values_taken(word: Word, following: Sequence[Word], wrapper: _Wrapper) -> int:
    option = word.known
    if "=" in option or not word.literal:
        return 0
    if wrapper.bare is None:
        last = f"-{option[-1]}" if wrapper.clusters and option[1:].isalpha() else ""
        return int(bool({option, last} & set(wrapper.valued.split())))
    if not wrapper.clusters:
        name = option.lstrip("-")
        return 2 if name in wrapper.paired.split() else int(name not in wrapper.bare.split())
    if following and is_flag(following[0]):
        return 0
    if option.startswith("--"):
        return int(option not in wrapper.bare.split())
    valued = [at for at, char in enumerate(option) if at and f"-{char}" not in wrapper.bare.split()]
    return int(valued[:1] == [len(option) - 1])


def _stands_for_options(words: Sequence[Word], index: int, wrapper: _Wrapper) -> bool:
    """Whether a variable that cannot be followed is taken to hold the wrapper's own options."""
    word, following = words[index], words[index + 1 : index + 2]
    if word.literal or word.known or not following:
        return False
    if wrapper.operands and _IMAGE.search(f"{word.source} {word.likely}"):
        return False
    if word.spreads or not wrapper.operands:
        return word.spreads
    after = following[0]
    return bool(
        _ENGINE_OPTION.fullmatch(after.known.partition("=")[0])
        or _IMAGE.search(f"{after.value} {after.likely}")
        or (not word.likely and not word.source.startswith('"') and after.value in ("-p", "-d"))
    )


def _after_target(words: Sequence[Word], program: int, name: str) -> int:
    """Where the server's own arguments begin."""
    index = program + 1
    if name in ("npm", "cargo"):
        dashes = [at for at in range(index, len(words)) if words[at].value == "--"]
        return dashes[0] + 1 if dashes else index
    if name in _TORCHRUNS or (name == "accelerate" and index < len(words)):
        script = _after_options(words, index + (name == "accelerate"), _TORCHRUN)
        return script + 1 if script < len(words) else index
    if name not in SHELLS and not _PYTHON.fullmatch(name):
        return index
    while index < len(words) and (is_flag(words[index]) or words[index].value == "+e"):
        index += 2 if _takes_a_name(name, words[index].value) else 1
    if index < len(words) and words[index].name in _TORCHRUNS:
        return _after_target(words, index, words[index].name)
    return index + 1


def _takes_a_name(program: str, option: str) -> bool:
    return bool(re.fullmatch(r"-\w*[oO]" if program in SHELLS else r"-[WX]", option))


def _text(name: str, rest: Sequence[Word]) -> tuple[Word, ...]:
    """The words among a program's arguments that it has a shell read again."""
    values = [word.value for word in rest]
    if name == "eval":
        return tuple(rest)
    if name == "ssh":
        return tuple(rest[_after_options(rest, 0, _SSH) :])
    if name == "tmux":
        start = _after_options(rest, 1, _TMUX)
        return tuple(
            rest[start : start + 1] if values[:1] in (["send-keys"], ["send"]) else rest[start:]
        )
    if name in ("su", "runuser", "sg", "flock", "script", "sbatch"):
        options = ("--wrap",) if name == "sbatch" else ("-c", "--command", "-lc")
        at = next((at for at, value in enumerate(values) if value in options), len(rest))
        return tuple(rest[at + 1 : at + 2])
    if name not in SHELLS:
        return ()
    first = _after_target(rest, -1, name) - 1
    if not any(map(_RUNS_TEXT.fullmatch, values[:first])) or first >= len(rest):
        return ()
    passes_on = len(rest) > first + 2 and re.search(r"\$\{?[@*]", values[first])
    return () if passes_on else (rest[first],)
