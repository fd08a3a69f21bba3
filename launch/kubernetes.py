"""Kubernetes: a JobSet on GPUs or GKE's TPUs, or an Indexed Job for mining."""

import argparse
import math
import re
import subprocess
import sys
from typing import Any

import yaml

from launch import options, statuses
from launch.job import FIND_PEERS, Job, LaunchError

_PORT = 8476
_GROUP = "host"
_CHIPS_PER_HOST = 4
_GKE_SPOT_LABELS = {
    ("cloud.google.com/gke-spot", "true"),
    ("cloud.google.com/gke-preemptible", "true"),
    ("cloud.google.com/gke-provisioning", "spot"),
    ("cloud.google.com/gke-provisioning", "preemptible"),
}
# At a preemption, the node's shutdown period overrides a longer terminationGracePeriodSeconds.
_GKE_SPOT_DEFAULT_GRACE_SECONDS = 15
_GKE_SPOT_MAX_GRACE_SECONDS = 120


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--name", type=options.name, required=True, help="The JobSet's or Job's name.")
    add("--image", required=True, help="An image built from launch/Dockerfile.")
    add("--namespace", help="By default, kubectl's own.")
    add("--service-account", help="The pods' account, which needs access to the bucket.")
    options.add_hosts(parser, default=None)
    options.add_resources(parser)
    options.add_grace(parser, default=None)
    add("--tpu", help="GKE's name for the TPU, such as tpu-v5-lite-podslice or tpu-v6e-slice.")
    add(
        "--topology",
        type=options.matching(r"[1-9]\d*(x[1-9]\d*){1,2}", "a topology, such as 4x4 or 2x2x4"),
        help="The TPU slice's shape, which sets the number of hosts.",
    )
    add("--chips", type=options.positive, help="TPU chips a host, where that is not 4.")
    options.add_pairs(parser, "--node-label", "KEY=VALUE", "[^=]+=.*", "Use only such nodes.")
    options.add_pairs(parser, "--volume", "CLAIM=/PATH", "[^=]+=/.+", "Mount a volume claim.")


def launch(job: Job, given: argparse.Namespace) -> int:
    text = yaml.dump(manifest(job, given), Dumper=_Dumper, sort_keys=False, width=math.inf)
    if given.dry_run:
        print(text, end="")
        return 0
    return subprocess.run(["kubectl", "create", "--filename=-"], input=text.encode()).returncode


def manifest(job: Job, given: argparse.Namespace) -> dict[str, Any]:
    job.require_lasting_output(path for _, path in given.volume)
    chips, slice_hosts = _slice(given)
    hosts = given.hosts or slice_hosts
    # The hosts of one TPU slice can only work together.
    is_fleet = job.is_mining and slice_hosts == 1
    if given.tpu and not is_fleet:
        if hosts != slice_hosts:
            raise LaunchError(f"--topology={given.topology} means --hosts={slice_hosts}.")
        place = list(FIND_PEERS)
    else:
        first_host = f"{given.name}-{_GROUP}-0-0.{given.name}"
        place = job.place("$(JOB_COMPLETION_INDEX)", hosts, f"{first_host}:{_PORT}")
    pod = _pod(job, given, place, chips)
    metadata = _present(name=given.name, namespace=given.namespace)
    if is_fleet:
        spec = _indexed(pod, hosts, job.retries, on_fatal="FailIndex", on_disruption="Ignore")
        return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}
    if slice_hosts > 1:
        # A node pool is one slice, and every pod must land on the same one.
        one_pool = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "cloud.google.com/gke-nodepool"}
        metadata["annotations"] = one_pool
    return {
        "apiVersion": "jobset.x-k8s.io/v1alpha2",
        "kind": "JobSet",
        "metadata": metadata,
        "spec": _restarted_together(pod, hosts, job.retries),
    }


def _slice(given: argparse.Namespace) -> tuple[int, int]:
    """The TPU chips of a host, and the hosts of a slice."""
    if not (given.tpu or given.topology or given.chips):
        return 0, 1
    if not (given.tpu and given.topology) or given.gpus:
        raise LaunchError("A TPU needs both --tpu and --topology, and no --gpus.")
    total = math.prod(map(int, given.topology.split("x")))
    chips = given.chips or min(total, _CHIPS_PER_HOST)
    if total % chips:
        raise LaunchError(f"--topology={given.topology} is not made of hosts with {chips} chips.")
    return chips, total // chips


def _restarted_together(pod: dict[str, Any], hosts: int, retries: int) -> dict[str, Any]:
    # With a limit for each index, the Job outlasts its first failed pod, and so hears of a fatal
    # status that comes a moment later. `backoffLimit: 0` would delete the other pods at once.
    job = _indexed(pod, hosts, retries=0, on_fatal="FailJob", on_disruption="Count")
    fatal = {"name": "fatal", "action": "FailJobSet", "onJobFailureReasons": ["PodFailurePolicy"]}
    return {
        "failurePolicy": {"maxRestarts": retries, "rules": [fatal]},
        "network": {"enableDNSHostnames": True, "publishNotReadyAddresses": True},
        "replicatedJobs": [{"name": _GROUP, "replicas": 1, "template": {"spec": job}}],
    }


def _indexed(
    pod: dict[str, Any], hosts: int, retries: int, on_fatal: str, on_disruption: str
) -> dict[str, Any]:
    fatal = {"containerName": "s4jax", "operator": "In", "values": sorted(statuses.FATAL)}
    # The first matching rule applies, so the exit status of a preempted pod is never fatal.
    rules = [
        {
            "action": on_disruption,
            "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}],
        },
        {"action": on_fatal, "onExitCodes": fatal},
    ]
    return {
        "completionMode": "Indexed",
        "completions": hosts,
        "parallelism": hosts,
        "backoffLimitPerIndex": retries,
        "podFailurePolicy": {"rules": rules},
        "template": {"spec": pod},
    }


def _pod(job: Job, given: argparse.Namespace, place: list[str], chips: int) -> dict[str, Any]:
    name, flags = job.split()
    devices = _present(**{"google.com/tpu": chips, "nvidia.com/gpu": given.gpus})
    slice_labels = {
        "cloud.google.com/gke-tpu-accelerator": given.tpu,
        "cloud.google.com/gke-tpu-topology": given.topology,
    }
    # NCCL needs more shared memory than a container's 64 MB.
    volumes: dict[str, dict] = {"/dev/shm": {"emptyDir": {"medium": "Memory"}}}
    volumes |= {path: {"persistentVolumeClaim": {"claimName": c}} for c, path in given.volume}
    requests = _present(cpu=given.cpus, memory=given.memory and f"{given.memory}Gi")
    container = _present(
        name="s4jax",
        image=given.image,
        command=["python", "-m", "s4jax"],
        args=[name, *place, *map(_literal, flags)],
        env=[{"name": key, "value": _literal(value)} for key, value in job.environment.items()],
        resources=_present(requests=requests, limits=devices),
        volumeMounts=[{"name": f"volume-{i}", "mountPath": at} for i, at in enumerate(volumes)],
    )
    return _present(
        restartPolicy="Never",
        terminationGracePeriodSeconds=_get_grace_seconds(given),
        # As process 1, Python would ignore a SIGTERM for which it has no handler yet.
        shareProcessNamespace=True,
        serviceAccountName=given.service_account,
        nodeSelector=_present(**slice_labels) | dict(given.node_label),
        tolerations=[{"key": key, "operator": "Exists", "effect": "NoSchedule"} for key in devices],
        containers=[container],
        volumes=[{"name": f"volume-{i}", **source} for i, source in enumerate(volumes.values())],
    )


def _get_grace_seconds(args: argparse.Namespace) -> int:
    """Returns the pod's termination grace period, which GKE limits on spot nodes."""
    if _GKE_SPOT_LABELS.isdisjoint(dict(args.node_label).items()):
        return args.grace or options.DEFAULT_GRACE_SECONDS
    grace_seconds = args.grace or _GKE_SPOT_DEFAULT_GRACE_SECONDS
    limits = (
        f"a preempted GKE spot pod gets {_GKE_SPOT_DEFAULT_GRACE_SECONDS} seconds, or up to "
        f"{_GKE_SPOT_MAX_GRACE_SECONDS} if its node pool's shutdown period was extended."
    )
    if grace_seconds > _GKE_SPOT_MAX_GRACE_SECONDS:
        raise LaunchError(f"--grace={grace_seconds} is too long: {limits}")
    if grace_seconds > _GKE_SPOT_DEFAULT_GRACE_SECONDS:
        print(f"launch: --grace={grace_seconds} depends on the nodes: {limits}", file=sys.stderr)
    return grace_seconds


def _literal(text: str) -> str:
    """Keeps Kubernetes from expanding `$(NAME)`, and from halving `$$`."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise LaunchError(f"Kubernetes takes only UTF-8, which {text!r} is not.") from error
    return text.replace("$", "$$")


def _present(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


class _Dumper(yaml.SafeDumper):
    """Quotes all but names: PyYAML leaves `n` and `1e-3` bare, which kubectl reads as values."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        is_name = re.fullmatch(r"[A-Za-z][\w./-]+", text, re.ASCII)
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if is_name else '"')


_Dumper.add_representer(str, _Dumper.represent_text)
