"""`bisect init`."""

import os
import shlex
from pathlib import Path

import click

from bisector.model.errors import UsageError


@click.command()
@click.argument("source", required=False, type=click.Path(readable=False))
@click.option(
    "--good",
    type=click.Path(readable=False),
    metavar="FILE",
    help="A copy of SOURCE that worked. Each difference becomes a toggle.",
)
@click.option(
    "--service",
    metavar="NAME",
    help="Which service of a Compose file, or container of a pod.  [default: the likeliest]",
)
@click.option(
    "--kubernetes",
    metavar="KIND/NAME",
    help="A workload, as in deployment/vllm, in place of SOURCE.",
)
@click.option("--namespace", metavar="NAME", help="That workload's namespace.")
@click.option("--ssh", metavar="DEST", help="The host that SOURCE is on, as typed after ssh.")
@click.option(
    "--ssh-config",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    help="Use this ssh_config.",
)
@click.option("--sudo", is_flag=True, help="Read, and later work, as root.")
@click.option(
    "--profile",
    metavar="NAME",
    help="The kind of LLM server: sglang, vllm, llama.cpp, a file of your own, or none."
    "  [default: by the command]",
)
@click.option("--release", metavar="VERSION", help="The server's release, to spell its flags for.")
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The plan to write.  [default: bisect.yaml]",
)
@click.option("--example", metavar="NAME", help="Copy a shipped plan, and all it needs, to plans/.")
def init(
    source: str | None,
    good: str | None,
    service: str | None,
    kubernetes: str | None,
    namespace: str | None,
    ssh: str | None,
    ssh_config: str | None,
    sudo: bool,
    profile: str | None,
    release: str | None,
    output: Path | None,
    example: str | None,
) -> None:
    """Write a first plan for SOURCE.

    SOURCE is a launch script, a systemd unit (its file or its name), a Compose file or a config
    file. It is only read. Without one, the plan is a skeleton. For SGLang, vLLM and llama.cpp the
    plan also has their usual suspects and a repro. No file is ever overwritten.
    """
    if example is not None:
        if any(
            (source, good, service, kubernetes, ssh, ssh_config, sudo, profile, release, output)
        ):
            raise UsageError("--example copies a finished plan. Give it alone.")
        _copy(example)
        return
    if kubernetes and (source or good):
        raise UsageError("--kubernetes takes the place of SOURCE and --good. Give it alone.")
    if namespace and not kubernetes:
        raise UsageError("--namespace has no use without --kubernetes. Add that.")
    source = source or kubernetes
    if good and not source:
        raise UsageError("--good needs the copy that fails, as in: bisect init BAD --good GOOD")
    if (profile or release) and not source:
        raise UsageError("--profile and --release describe a server. Give its script or unit too.")
    if service and not source:
        raise UsageError("--service picks one of a Compose file's. Give that file too.")
    if ssh_config and not ssh:
        raise UsageError("--ssh-config has no use without --ssh. Add --ssh DEST.")

    from bisector.model.place import LOCAL, HostSpec
    from bisector.plan.starter.creation import create_plan
    from bisector.plan.starter.profile import choose_profiles
    from bisector.plan.starter.wording import tasks

    output = output or Path("bisect.yaml")
    host = HostSpec(ssh or LOCAL, "." if ssh else os.getcwd(), ssh, ssh_config, sudo)
    choice, cluster = choose_profiles(profile, release), (namespace or "") if kubernetes else None
    created = create_plan(output, source, good, host, choice, service, cluster)
    draft = created.draft
    count = len(draft.toggles)
    name = shlex.quote(click.format_filename(output))
    click.echo(f"Wrote {name}, with {count} toggle{'s' * (count != 1)}.")
    if created.schema:
        schema = shlex.quote(click.format_filename(created.schema))
        click.echo(f"Wrote {schema}, with which an editor can check and complete the plan.")
    if created.requests:
        click.echo(
            f"Wrote {shlex.quote(click.format_filename(created.requests))}, the repro's prompts."
        )
    for note in draft.notes:
        click.echo(note)
    if tasks(draft):
        click.echo("Still to do, each marked TODO:")
    for key, task in tasks(draft).items():
        click.echo(f"  {key}: {task}")
    click.echo(f"Then: bisect run {name} --allow restart --dry-run")


def _copy(example: str) -> None:
    from bisector.plan.starter.creation import copy_example

    copied = copy_example(example)
    click.echo(f"Wrote {copied.plan}, and the files that it needs.")
    for path in copied.kept:
        click.echo(f"Kept your {path}, which differs from the shipped one.")
    click.echo(f"Next: bisect run {copied.plan}")
