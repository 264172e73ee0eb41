"""Plans on real Slurm, Beam and GNU parallel, with MinIO as the store and a task killed midway."""

import contextlib
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from support import servers
from support.tools import BIN, CACHE, ROOT, environment, missing_peer, run, tree

pytestmark = pytest.mark.peer

SHUFFLE = ["rec-shard", "--shuffle", "--seed", 5]

# Stands in front of rec-job. The first write task to come kills itself once a shard is staged.
KILL_ONE_TASK = """#!/bin/sh
case "$*" in
run*write*)
    if mkdir '{scratch}/killed' 2>/dev/null; then
        '{real}' "$@" --endpoint-url '{proxy}' &
        echo $! >'{scratch}/pid.new' && mv '{scratch}/pid.new' '{scratch}/pid'
        wait $!
        exit
    fi ;;
esac
exec '{real}' "$@"
"""


@pytest.fixture
def planned(s3, s3_proxy, tmp_path):
    """Yields the environment in which to run `the plan`, and checks the result afterwards."""
    lines = b"\n".join(b"%0100d" % i for i in range(6000))
    run("rec-write", "--from", "lines", "-o", f"{s3.url}/in/d@6", stdin=lines, env=s3.env)
    run(*SHUFFLE, "-o", "one/d@12", f"{s3.url}/in/d@", env=s3.env)
    plan = ["--plan", tmp_path / "the plan", "--tasks", 3]
    run(
        *SHUFFLE,
        "-j1",
        "--memory",
        "30M",
        "-o",
        f"{s3.url}/out/d@12",
        f"{s3.url}/in/d@",
        *plan,
        env=s3.env,
    )

    wrapper = tmp_path / "bin" / "rec-job"
    wrapper.parent.mkdir()
    wrapper.write_text(
        KILL_ONE_TASK.format(scratch=tmp_path, real=BIN / "rec-job", proxy=s3_proxy.endpoint)
    )
    wrapper.chmod(0o755)
    killed = []

    def kill_midway(request, forward):
        reply = forward()
        if request.method == "PUT" and "unit-write" in request.path and not killed:
            killed.append(int(Path(tmp_path / "pid").read_text()))
            os.kill(killed[0], 9)
        return reply

    s3_proxy.fault = kill_midway

    def check():
        assert killed and s3.tree("out/") == tree("one") and s3.uploads() == []

    env = environment({**s3.env, "PATH": f"{wrapper.parent}:{os.environ['PATH']}"})
    return env, check


SLURM_CONF = """ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
AuthType=auth/none
CredType=cred/none
SlurmUser=root
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={home}
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ReturnToService=2
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=3
PartitionName=all Nodes=ALL Default=YES
"""


@pytest.fixture
def slurm(tmp_path_factory):
    if not shutil.which("slurmctld", path="/usr/sbin") or not shutil.which("sbatch"):
        missing_peer("Slurm")
    if os.geteuid() != 0:
        pytest.skip("Slurm's daemons need root")
    home = tmp_path_factory.mktemp("slurm")
    host = socket.gethostname().split(".")[0]
    (home / "spool").mkdir()
    (home / "slurm.conf").write_text(
        SLURM_CONF.format(host=host, home=home, ports=servers.free_ports(2))
    )
    env = {"SLURM_CONF": str(home / "slurm.conf")}

    def node_is_idle():
        state = subprocess.run(
            ["sinfo", "-h", "-o", "%t"], env=environment(env), capture_output=True, check=False
        )
        return state.stdout.strip() == b"idle"

    with contextlib.ExitStack() as daemons:
        for daemon in ("slurmctld", "slurmd"):
            daemons.enter_context(servers.running([f"/usr/sbin/{daemon}", "-D"], home, env))
        servers.wait_until(node_is_idle, "Slurm")
        yield env


def test_slurm(planned, slurm):
    env, check = planned
    driver = [ROOT / "scripts" / "rec-slurm", "--wait", "the plan", "--cpus-per-task=1"]
    subprocess.run(driver, env={**env, **slurm}, check=True, timeout=300)
    check()


def test_beam(planned):
    python = CACHE / "beam" / "bin" / "python"
    if not python.exists():
        missing_peer("Apache Beam")
    env, check = planned
    # Named, because Beam's default would download a runner of its own.
    runner = [
        "--runner=FnApiRunner",
        "--direct_running_mode=multi_processing",
        "--direct_num_workers=2",
    ]
    subprocess.run(
        [python, ROOT / "scripts" / "rec-beam", "the plan", *runner],
        env=env,
        check=True,
        timeout=300,
    )
    check()


def test_gnu_parallel_as_the_manual_has_it(planned):
    if not shutil.which("parallel"):
        missing_peer("GNU parallel")
    env, check = planned
    os.rename("the plan", "job.plan")
    manual = (ROOT / "man" / "reckit-jobs.7").read_text().splitlines()
    (line,) = (line for line in manual if "parallel --" in line)
    subprocess.run(line, shell=True, env={**env, "HOME": os.getcwd()}, check=True, timeout=300)
    check()
