import os
import pathlib
import re

import pytest
import yaml

from launch import tpu_worker
from launch.main import run

BASE = ["kubernetes", "--name=voc", "--image=example/s4jax:1"]
V5E = "--tpu=tpu-v5-lite-podslice"
SPOT = "--node-label=cloud.google.com/gke-spot=true"
DISRUPTION = [{"type": "DisruptionTarget", "status": "True"}]


@pytest.fixture
def manifest(capsys):
    def dry_run(*arguments):
        assert run([*BASE, "--dry-run", *arguments]) == 0
        return yaml.safe_load(capsys.readouterr().out)

    return dry_run


def job_of(jobset):
    (group,) = jobset["spec"]["replicatedJobs"]
    return group["template"]["spec"]


def container_of(job):
    (container,) = job["template"]["spec"]["containers"]
    return container


def expanded(text):
    """What the kubelet makes of an argument or a variable's value, in pod 3."""
    known = {"$$": "$", "$(JOB_COMPLETION_INDEX)": "3", "$(NOTE)": "expanded"}
    return re.sub(r"\$\$|\$\([^)]*\)", lambda found: known.get(found[0], found[0]), text)


def test_gpu_hosts_get_their_place_and_the_arguments_unchanged(manifest, awkward):
    jobset = manifest("--hosts=4", "--gpus=8", f"--env=NOTE={awkward[1]}", "--", "train", *awkward)
    job, container = job_of(jobset), container_of(job_of(jobset))
    place = ["--coordinator=voc-host-0-0.voc:8476", "--host=3/4"]
    assert list(map(expanded, container["args"])) == ["train", *place, *awkward]
    assert expanded(container["env"][0]["value"]) == awkward[1]
    assert job["completions"] == job["parallelism"] == 4
    assert container["resources"]["limits"] == {"nvidia.com/gpu": 8}


def test_kubectl_gets_what_a_dry_run_prints(stand_in, awkward, capsys):
    stand_in.program("kubectl", '#!/bin/bash\necho "$@" >words; cat >manifest; exit 3\n')
    run([*BASE, "--dry-run", "--", "train", *awkward])
    printed = capsys.readouterr().out
    assert not pathlib.Path("words").exists()
    assert run([*BASE, "--", "train", *awkward]) == 3
    assert pathlib.Path("words").read_text() == "create --filename=-\n"
    assert pathlib.Path("manifest").read_text() == printed
    assert '- "n"\n' in printed
    assert '- "1e-3"\n' in printed


def test_a_jobset_restarts_unless_a_host_is_fatal(manifest):
    jobset = manifest("--hosts=2", "--retries=7", "--", "selftrain")
    job, policy = job_of(jobset), jobset["spec"]["failurePolicy"]
    (rule,), (disruption_rule, pod_rule) = policy["rules"], job["podFailurePolicy"]["rules"]
    assert disruption_rule == {"action": "Count", "onPodConditions": DISRUPTION}
    assert policy["maxRestarts"] == 7
    assert (rule["action"], rule["onJobFailureReasons"]) == ("FailJobSet", ["PodFailurePolicy"])
    assert (pod_rule["action"], pod_rule["onExitCodes"]["values"]) == ("FailJob", [2, 70])
    assert (job["backoffLimitPerIndex"], job.get("backoffLimit")) == (0, None)


def test_mining_workers_are_retried_one_by_one(manifest):
    job = manifest("--hosts=16", "--volume=nfs=/data", "--", "mine", "--out=/data/mined")
    assert (job["kind"], job["spec"]["backoffLimitPerIndex"]) == ("Job", 20)
    disruption_rule, fatal_rule = job["spec"]["podFailurePolicy"]["rules"]
    assert disruption_rule == {"action": "Ignore", "onPodConditions": DISRUPTION}
    assert fatal_rule["action"] == "FailIndex"
    assert expanded(container_of(job["spec"])["args"][1]) == "--shard=3/16"


@pytest.mark.parametrize(
    ("shape", "command", "hosts", "chips"),
    [
        (["--topology=1x1"], "train", 1, 1),
        (["--topology=2x4", "--chips=8"], "train", 1, 8),
        (["--topology=16x16"], "train", 64, 4),
        (["--topology=2x2x4"], "mine", 4, 4),
    ],
)
def test_a_tpu_topology_sets_the_hosts(manifest, shape, command, hosts, chips):
    jobset = manifest(V5E, *shape, "--", command)
    job, container = job_of(jobset), container_of(job_of(jobset))
    assert (job["completions"], container["args"]) == (hosts, [command, "--coordinator=auto"])
    assert container["resources"]["limits"] == {"google.com/tpu": chips}
    assert ("annotations" in jobset["metadata"]) == (hosts > 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--", "train", "--workdir=runs/a"], "would be lost"),
        (["--volume=nfs=/data", "--", "mine", "--out", "/database"], "under gs:// or /data/"),
        (["--", "train", "-workdir=runs/a"], "would be lost"),
        (["--volume=nfs=/data", "--", "train", "--workdir=/data/../run"], "would be lost"),
        ([SPOT, "--grace=300", "--", "train"], "spot pod gets 15 seconds"),
        ([V5E, "--", "train"], "both --tpu and --topology"),
        ([V5E, "--topology=4x4", "--hosts=2", "--", "train"], "means --hosts=4"),
        ([V5E, "--topology=3x3", "--", "train"], "not made of hosts with 4"),
        (["--", "train", os.fsdecode(b"\xff")], "only UTF-8"),
    ],
)
def test_what_cannot_work_is_refused(capsys, arguments, message):
    assert run([*BASE, "--dry-run", *arguments]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "expected"),
    [([], 300), (["--grace=900"], 900), ([SPOT], 15), ([SPOT, "--grace=90"], 90)],
)
def test_grace_period_respects_the_gke_spot_limit(manifest, flags, expected):
    pod = job_of(manifest(*flags, "--", "train"))["template"]["spec"]
    assert pod["terminationGracePeriodSeconds"] == expected


def test_the_image_gets_only_the_package(pytestconfig):
    rules = (pytestconfig.rootpath / ".dockerignore").read_text().splitlines()
    assert next(rule for rule in rules if not rule.startswith("#")) == "*"
    assert {rule[1:] for rule in rules if rule.startswith("!")} == set(tpu_worker.SOURCES)
