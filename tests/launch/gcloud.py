"""A stand-in for gcloud, whose slice is two folders on this machine.

The file `events` lists what happens to the slice at each check once every worker has started.
"""

import json
import os
import pathlib
import shutil
import signal
import subprocess
import sys

ROOT = pathlib.Path(os.environ["STAND_IN"])
STATE, EVENTS = ROOT / "state", ROOT / "events"
HANG = ROOT / "hang"  # If this file exists, the next status query hangs in a child process.
HOMES = [ROOT / f"home-{worker}" for worker in range(2)]


def destroy():
    for home in HOMES:
        if (home / "s4jax-job/pid").exists() and not (home / "s4jax-job/status").exists():
            os.kill(int((home / "s4jax-job/pid").read_text()), signal.SIGTERM)
            subprocess.run(["flock", home / "s4jax-job/lock", "true"], check=True)
        shutil.rmtree(home, ignore_errors=True)


def listing():
    events = EVENTS.read_text().split() if EVENTS.exists() else []
    if events and len(list(ROOT.glob("call-*-1"))) == len(HOMES):
        EVENTS.write_text(" ".join(events[1:]))
        if events[0] == "offline":
            sys.exit(1)
        destroy()
        STATE.write_text(events[0])
    found = [{"name": "projects/p/queuedResources/not-voc", "state": {"state": "FAILED"}}]
    if STATE.exists():
        state, _, initiator = STATE.read_text().partition("/")
        following = {"WAITING_FOR_RESOURCES": "ACTIVE", "SUSPENDING": "SUSPENDED"}
        STATE.write_text(f"{following.get(state, state)}/{initiator}")
        fields = {"state": state, "stateInitiator": initiator}
        found.append({"name": "projects/p/queuedResources/voc", "state": fields})
    print(json.dumps(found))


def ssh(flags):
    failures = []
    for worker, home in enumerate(HOMES):
        if flags["--worker"] in ("all", str(worker)):
            environment = os.environ | {"HOME": str(home), "WORKER": str(worker)}
            command = ["bash", "--norc", "-c", flags["--command"]]
            failures.append(subprocess.run(command, env=environment, cwd=home).returncode)
    if "s4jax-status" in flags["--command"] and HANG.exists():
        HANG.unlink()
        subprocess.run(["flock", ROOT / "ssh-lock", "sleep", "20"])
    sys.exit(max(failures))


def main(verb, *words):
    with (ROOT / "gcloud.log").open("a") as log:
        print(json.dumps(["gcloud", *sys.argv[1:]]), file=log)
    if verb == "create":
        assert not STATE.exists()
        STATE.write_text("WAITING_FOR_RESOURCES")
    elif verb == "delete":
        destroy()
        STATE.unlink()
    elif verb == "list":
        listing()
    elif verb == "scp":
        for home in HOMES:
            home.mkdir(exist_ok=True)
            shutil.copy(words[0], home)
    else:
        ssh(dict(word.partition("=")[::2] for word in words))


if __name__ == "__main__":
    main(*sys.argv[4:])
