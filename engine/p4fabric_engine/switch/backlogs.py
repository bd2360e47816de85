"""The traffic manager's queue counters, as an ASIC's driver gives them."""

from p4fabric_engine.switch.switch import Switch


def backlogs(switch: Switch) -> dict[tuple[int, int], tuple[int, int]]:
    """For each port and queue that holds packets: the bytes that have left it, and those in it."""
    counters = {}
    for number, port in switch.ports.items():
        backlogged = port.queues.backlogged
        for index in range(backlogged.bit_length()):
            if backlogged >> index & 1:
                queue = port.queues.queues[index]
                counters[number, index] = queue.left_bytes, queue.backlog_bytes
    return counters
