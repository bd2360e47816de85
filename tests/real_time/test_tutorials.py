"""The P4 tutorials' solutions on `p4fabric switch`, under their own scripts and controllers.

P4_TUTORIALS names a copy of github.com/p4lang/tutorials, and P4_TUTORIALS_PYTHON an interpreter
that has what those need. P4_TUTORIALS_SWITCH=simple_switch_grpc tries the same on BMv2.
"""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from p4fabric_lab.testing import testbed
from support.ptf import require

TUTORIALS, PYTHON = os.environ.get("P4_TUTORIALS"), os.environ.get("P4_TUTORIALS_PYTHON")
SWITCH = os.environ.get("P4_TUTORIALS_SWITCH", "p4fabric_switch_grpc")
LISTENING = "until ss -ltn | grep -q :9559; do kill -0 $! || exit; sleep 0.1; done"

pytestmark = pytest.mark.skipif(
    not (TUTORIALS and PYTHON and shutil.which("p4c-bm2-ss") and shutil.which("mnexec")),
    reason="needs p4c-bm2-ss, Mininet, P4_TUTORIALS and P4_TUTORIALS_PYTHON: see docs/testing.md",
)


def wait_for(name, text):
    loop = f"until grep -q {text!r} {name}.out; do sleep 0.1; done"
    return f'sh timeout 30 sh -c "{loop}"'


def listen(host):
    """The script says that it is sniffing a little before it is."""
    start = f"{host} python -u receive.py > {host}.out 2>&1 &"
    return f"{start}\n{wait_for(host, 'sniffing')}; sleep 1"


def heard(name, text):
    return f"{wait_for(name, text)}; sleep 0.5; cat {name}.out"


def control(last_words):
    start = "sh python -u mycontroller.py > controller.out 2>&1 &"
    return f"{start}\n{wait_for('controller', last_words)}"


def send(arguments):
    return f"h1 python send.py {arguments} >/dev/null"


# What to type at Mininet's prompt, and patterns that what it prints must have.
EXERCISES = {
    "basic": (["pingall"], [r"0% dropped \(12/12"]),
    "basic_tunnel": (
        [listen("h2"), send("10.0.3.3 hi --dst_id 2"), heard("h2", "dst_id")],
        [r"dst_id += 2", r"dst += 10\.0\.3\.3"],
    ),
    "calc": (
        [r"h1 printf '20+22\n6^3\nquit\n' | python calc.py"],
        [r"20\+22\s+42\s", r"6\^3\s+5\s"],
    ),
    "ecn": (
        [
            listen("h2"),
            # A little more than the link takes, so that its queue grows without overflowing.
            "h11 iperf -c 10.0.2.22 -u -b 550K -t 15 >/dev/null 2>&1 &",
            send("10.0.2.2 hi 6"),
            heard("h2", "0x3"),
        ],
        [r"tos += 0x3"],
    ),
    "firewall": (
        [
            *("h1 iperf3 -s -D", "h3 iperf3 -s -D", "sh sleep 0.5"),
            "h1 iperf3 -c h3 -n 1M >/dev/null; echo outward $?",
            "h3 iperf3 -c h1 -n 1M --connect-timeout 1000 >/dev/null; echo inward $?",
        ],
        ["outward 0", "inward 1"],
    ),
    "flowcache": (
        [control("Installed.*s3"), "h1 ping -c 3 -w 10 h2", heard("controller", "Deleted")],
        ["3 received", "Received PacketIn", "Deleted flow_cache entry"],
    ),
    "link_monitor": (
        [listen("h1"), "h1 timeout 20 python send.py >/dev/null &", heard("h1", "Switch")],
        [rf"Switch {number} - Port \d: [\d.e-]+ Mbps" for number in range(1, 5)],
    ),
    "load_balance": (
        [
            *(listen("h2"), listen("h3")),
            "h1 python -c 'import send; [send.main() for _ in range(20)]' 10.0.0.1 hi >/dev/null",
            *(heard("h2", "dport"), heard("h3", "dport")),
        ],
        [r"dst += 10\.0\.2\.2", r"dst += 10\.0\.3\.3"],
    ),
    "mri": (
        [listen("h2"), send("10.0.2.2 hi 1"), heard("h2", "swid")],
        [r"(?s)count += 2.*swid += 2.*swid += 1"],
    ),
    # h4 is not in the group, so nobody can find it by ARP.
    "multicast": (["pingall"], ["h1 -> h2 h3 X", "h2 -> h1 h3 X", "h3 -> h1 h2 X"]),
    "p4runtime": (
        [control("Reading tunnel"), "h1 ping -c 3 -i 0.2 h2", heard("controller", "200: 3 pack")],
        ["3 received", r"s2 MyIngress.egressTunnelCounter 100: 3 packets \(306 bytes\)"],
    ),
    "qos": (
        [
            listen("h2"),
            *(send(f"--p={kind} --des=10.0.2.2 --m=hi --dur=1") for kind in ("UDP", "TCP")),
            heard("h2", "0xb1"),
        ],
        [r"tos += 0xb9", r"tos += 0xb1"],
    ),
    "source_routing": (
        [
            listen("h2"),
            r"h1 printf '2 3 2 2 1\nq\n' | python send.py 10.0.2.2 >/dev/null",
            heard("h2", "ttl"),
        ],
        [r"ttl += 59"],
    ),
}


def solved(name, tmp_path):
    """A copy of the exercise, with its solution in place and compiled."""
    shutil.copytree(Path(TUTORIALS, "utils"), tmp_path / "utils")
    folder = shutil.copytree(Path(TUTORIALS, "exercises", name), tmp_path / "exercises" / name)
    shutil.copytree(folder / "solution", folder, dirs_exist_ok=True)
    subprocess.run(["make", "build"], cwd=folder, check=True, capture_output=True)
    return folder


def run(command, folder, **options):
    folders = [str(Path(PYTHON).parent), sysconfig.get_path("scripts"), os.environ["PATH"]]
    result = subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, "PATH": os.pathsep.join(folders)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=90,
        **options,
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.mark.parametrize("name", EXERCISES)
def test_a_solution_does_what_its_exercise_says(name, tmp_path):
    require("engine")
    folder, (commands, patterns) = solved(name, tmp_path), EXERCISES[name]
    (folder / "commands").write_text("\n".join(commands) + "\n")
    # What `make run` would do, without its sudo.
    recipe = run(["make", "--dry-run", "run", f"BMV2_SWITCH_EXE={SWITCH}"], folder)
    arguments = re.search(r"\S+run_exercise\.py.*", recipe)[0].split()
    command = [*testbed.ISOLATE, "--mount-proc", PYTHON, *arguments]
    output = run(command, folder, input="source commands\n")
    for pattern in patterns:
        assert re.search(pattern, output), output


@pytest.mark.parametrize("name", ["basic", "basic_tunnel"])
def test_an_exercise_s_own_ptf_tests_pass(name, tmp_path):
    require("engine")
    folder = solved(name, tmp_path)
    files = f"p4info='build/{name}.p4.p4info.txtpb';config='build/{name}.json'"
    cables = "".join(
        f"ip link add sw{n} up type veth peer name pt{n}; ip link set pt{n} up; " for n in range(8)
    )
    script = (
        f"sysctl -q net.ipv6.conf.default.disable_ipv6=1; ip link set lo up; {cables}"
        f"{SWITCH} --no-p4 {' '.join(f'-i {n}@sw{n}' for n in range(8))} & {LISTENING}; "
        f'ptf --test-dir ptf {" ".join(f"-i {n}@pt{n}" for n in range(8))} -t "{files}"'
    )
    assert "... ok" in run([*testbed.ISOLATE, "sh", "-c", script], folder)


def test_p4runtime_shell_writes_and_reads_an_entry(tmp_path):
    require("engine")
    folder = solved("basic", tmp_path)
    (folder / "client.py").write_text(
        "import p4runtime_sh.shell as sh\n"
        "program = sh.FwdPipeConfig('build/basic.p4.p4info.txtpb', 'build/basic.json')\n"
        "sh.setup(device_id=0, grpc_addr='localhost:9559', election_id=(0, 1), config=program)\n"
        "route = sh.TableEntry('ipv4_lpm')(action='ipv4_forward')\n"
        "route.match['dstAddr'] = '10.1.0.0/16'\n"
        "route.action['dstAddr'], route.action['port'] = '00:00:00:00:00:07', '3'\n"
        "route.insert()\n"
        "print('read', [entry.match['dstAddr'].lpm.prefix_len for entry in route.read()])\n"
        "sh.teardown()\n"
    )
    script = f"ip link set lo up; {SWITCH} --no-p4 & {LISTENING}; python client.py"
    assert "read [16]" in run([*testbed.ISOLATE, "sh", "-c", script], folder)
