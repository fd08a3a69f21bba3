"""A real Slurm with two nodes, all in one folder and in a network that has only loopback."""

import os
import subprocess
import sys

from tests.launch.waiting import until

_CONFIG = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket,cred_expire=5
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
NodeName=a NodeHostname=localhost NodeAddr=127.0.0.1 Port=6821 CPUs=8
NodeName=b NodeHostname=localhost NodeAddr=127.0.0.1 Port=6822 CPUs=8
PartitionName=all Nodes=a,b Default=YES
"""

# Slurm resolves no IPv4 address on a machine whose only one is 127.0.0.1.
_DAEMONS = """\
set -e
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo
mungekey --create --keyfile="$PWD/munge.key"
munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" \
  --pid-file="$PWD/munged.pid" --seed-file="$PWD/munged.seed" --log-file="$PWD/munged.log"
mkdir state spool-a spool-b
slurmctld -D &
slurmd -D -N a &
slurmd -D -N b &
touch started
wait
"""


class Cluster:
    def __init__(self, folder):
        (folder / "slurm.conf").write_text(_CONFIG.format(folder=folder))
        self.folder, self.config = folder, {"SLURM_CONF": str(folder / "slurm.conf")}

    def __enter__(self):
        # Every daemon and job ends with the first process of this namespace.
        apart = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]
        with (self.folder / "daemons.log").open("w") as log:
            self.daemons = subprocess.Popen(
                [*apart, "bash", "-c", _DAEMONS],
                cwd=self.folder,
                env=os.environ | self.config,
                stdout=log,
                stderr=log,
            )
        return self

    def __exit__(self, *error):
        self.daemons.kill()
        self.daemons.wait()

    def wait_until_ready(self):
        until((self.folder / "started").exists)
        until(lambda: self.run("sinfo", "--noheader", "--format=%D %t") == "2 idle")

    def run(self, *command):
        inside = ["nsenter", f"--target={self.daemons.pid}", "--net", "--uts"]
        # The system's own path: the stand-in for sbatch is first on the tests'.
        environment = os.environ | self.config | {"PATH": os.defpath}
        output = subprocess.check_output([*inside, *command], env=environment, text=True)
        return output.strip()

    def launch(self, *arguments):
        """Gives the job's number."""
        return self.run(sys.executable, "-m", "launch", "slurm", "--sbatch=--parsable", *arguments)

    def outcome(self, job):
        """Waits for the job's end. Gives its state, its exit status and how often it restarted."""
        until(lambda: not self.run("squeue", "--noheader"), seconds=600)
        words = self.run("scontrol", "show", "job", job).split()
        fields = dict(word.partition("=")[::2] for word in words)
        status = int(fields["ExitCode"].partition(":")[0])
        return fields["JobState"], status, int(fields["Restarts"])
