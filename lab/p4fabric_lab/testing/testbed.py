"""A switch, its veths and PTF, in namespaces of their own.

Those need no root, let any number of runs go at once, and vanish with all that is in them.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from p4fabric.topology import CPU_PORT
from p4fabric_lab.targets.emulation.fabrics.netns import disable_ipv6
from p4fabric_lab.targets.emulation.requirements import BMV2, missing_bmv2

_SCRIPTS = sysconfig.get_path("scripts")

PORTS = range(8)
_NOTIFICATIONS = "--notifications-addr"
SWITCHES = {
    "engine": (f"{_SCRIPTS}/p4fabric", "switch"),
    # Its default address is a file, which another run would want too.
    "bmv2": (BMV2, _NOTIFICATIONS, "inproc://notifications"),
}
# Whatever ends the caller ends the first process inside, and with it every other.
ISOLATE = (
    *("setpriv", "--pdeathsig", "KILL"),
    *("unshare", "--map-root-user", "--net", "--mount", "--pid", "--kill-child"),
)

_PTF = f"{_SCRIPTS}/ptf"
_ADDRESS = "127.0.0.1:9559"
_SCRATCH = "/dev/shm"
_MTU_BYTES = 9500
_QUEUES = 8
_PACKET_PATIENCE_S = 30  # for one that must come; a busy machine can exceed PTF's own 2 s


def obstacle(switch: str) -> str | None:
    """Why this machine cannot test that switch, if it cannot."""
    if not Path(_PTF).exists():
        return "PTF is not installed: pip install 'p4fabric[ptf]'"
    if switch == "bmv2" and (reason := missing_bmv2("nanomsg", _NOTIFICATIONS)):
        return f"PTF on bmv2 {reason}"
    if not shutil.which(SWITCHES[switch][0]):
        return f"PTF tests on {switch} need {SWITCHES[switch][0]} on PATH"
    try:
        trial = subprocess.run([*ISOLATE, "true"], capture_output=True, text=True, check=False)
    except FileNotFoundError:
        return "PTF tests need Linux, with setpriv and unshare from util-linux"
    return f"PTF tests need user namespaces: {trial.stderr.strip()}" if trial.returncode else None


def command(switch: str, test_dir: Path, *ptf_arguments: str) -> list[str]:
    return [*ISOLATE, sys.executable, "-m", __name__, switch, str(test_dir), *ptf_arguments]


def _make_cables() -> None:
    from pyroute2 import Ethtool, IPRoute  # which the caller's process need not wait for

    disable_ipv6()
    with IPRoute() as links, Ethtool() as ethtool:
        links.link("set", ifname="lo", state="up")
        for port in PORTS:
            links.link("add", ifname=f"switch{port}", kind="veth", peer=f"ptf{port}")
            for name in (f"switch{port}", f"ptf{port}"):
                links.link("set", ifname=name, mtu=_MTU_BYTES, state="up")
            # With these on, libpcap keeps 64 KB for each frame, and BMv2's ring holds only 32.
            offloads = ethtool.get_features(f"switch{port}")
            for name, offload in offloads.features.items():
                if offload.available and ("segmentation" in name or name == "rx-gro"):
                    offload.enable = False
            ethtool.set_features(f"switch{port}", offloads)


def _run_inside(switch: str, test_dir: str, ptf_arguments: Sequence[str]) -> int:
    _make_cables()
    switch_command = [
        *SWITCHES[switch],
        *(f"--interface={port}@switch{port}" for port in PORTS),
        *("--no-p4", "--", "--grpc-server-addr", _ADDRESS),
        *("--cpu-port", str(CPU_PORT), "--priority-queues", str(_QUEUES)),
    ]
    ptf_command = [
        *(sys.executable, _PTF, "--test-dir", test_dir),
        *(f"--interface={port}@ptf{port}" for port in PORTS),
        *("--log-file", f"{_SCRATCH}/ptf.log", "--socket-recv-size", str(2 * _MTU_BYTES)),
        *("--default-timeout", str(_PACKET_PATIENCE_S)),
        *ptf_arguments,
    ]
    # PTF always writes a log. Unless it is told where, that goes away with the namespaces.
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", _SCRATCH], check=True)
    # BMv2 looks in /sys for its interfaces, and complains without end if they are not there.
    subprocess.run(["mount", "-t", "sysfs", "sysfs", "/sys"], check=False)
    # Each test loads a program, on whichever of BMv2's threads. With an arena of malloc's for each
    # thread, it would grow by gigabytes.
    environment = {"MALLOC_ARENA_MAX": "1", **os.environ}
    tested = subprocess.Popen(switch_command, stdout=subprocess.DEVNULL, env=environment)
    tester = subprocess.Popen(ptf_command)
    while (ended := os.wait())[0] not in (tested.pid, tester.pid):
        pass  # as the first process of its namespace, this one inherits orphans
    status = os.waitstatus_to_exitcode(ended[1])
    if ended[0] == tested.pid:
        print(f"error: the switch ended early, with status {status}", file=sys.stderr)
        return 1
    return status


if __name__ == "__main__":
    try:
        sys.exit(_run_inside(sys.argv[1], sys.argv[2], sys.argv[3:]))
    except KeyboardInterrupt:
        sys.exit(130)
