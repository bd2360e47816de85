"""What an emulation needs of the machine."""

import os
import shutil
import subprocess
import sys
from functools import cache

from p4fabric_lab.targets.emulation.isolation import ISOLATE

P4LANG_PACKAGES = "from p4lang's repository, https://build.opensuse.org/project/show/home:p4lang"
BMV2 = "simple_switch_grpc"

_DEBIAN_PACKAGES = {
    "mnexec": "mininet",
    "ifconfig": "net-tools",
    "ip": "iproute2",
    "tc": "iproute2",
    "mount": "mount",
    "unshare": "util-linux",
    "setpriv": "util-linux",
}
SHELL_PACKAGES = {"ping": "iputils-ping", "iperf3": "iperf3", "tcpdump": "tcpdump"}


def missing_packages(packages: dict[str, str]) -> str | None:
    """`packages` are by the program that each brings."""
    absent = {name: package for name, package in packages.items() if not shutil.which(name)}
    if not absent:
        return None
    wanted = " ".join(dict.fromkeys(absent.values()))
    return f"needs {', '.join(absent)} on PATH: apt install {wanted}"


def missing_bmv2(library: str, option: str) -> str | None:
    """BMv2 has `option` only if it was built with `library`."""
    remedy = f"apt install p4lang-bmv2 {P4LANG_PACKAGES}"
    if not shutil.which(BMV2):
        return f"needs {BMV2} on PATH: {remedy}"
    usage = subprocess.run([BMV2, "--help"], capture_output=True, text=True)
    if usage.returncode:
        return f"needs a {BMV2} that starts ({usage.stderr.strip()}): {remedy}"
    return None if option in usage.stdout else f"needs a {BMV2} built with {library}: {remedy}"


@cache
def obstacle(target: str) -> str | None:
    """Why this machine cannot run `live` or `bmv2`, and what to do about it."""
    if sys.platform != "linux":
        return "needs Linux"
    if reason := missing_packages(_DEBIAN_PACKAGES):
        return reason
    if target == "bmv2" and (reason := missing_bmv2("Thrift", "--thrift-port")):
        return reason
    if os.geteuid() != 0:
        return f"needs root, as in: sudo {sys.prefix}/bin/p4fabric ..."
    trial = subprocess.run([*ISOLATE, "true"], capture_output=True, text=True)
    if trial.returncode:
        return f"needs namespaces, so a container must be privileged ({trial.stderr.strip()})"
    return None
