"""Prometheus metrics. Labels come from the config and from fixed lists, so they are bounded."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from p4fabric_lab.monitoring.state import State
from p4fabric_lab.monitoring.status import SwitchState

Samples = Mapping[tuple[str, ...], float]


def metrics_of(state: State) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Collector(state))
    return registry


def _metric(kind: str, name: str, text: str, values: float | Samples, *labels: str) -> Metric:
    family = CounterMetricFamily if kind == "counter" else GaugeMetricFamily
    metric = family(f"p4fabric_{name}", text, labels=labels)
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        metric.add_metric(key, value)
    return metric


def _gauge(name: str, text: str, values: float | Samples, *labels: str) -> Metric:
    return _metric("gauge", name, text, values, *labels)


def _counter(name: str, text: str, values: float | Samples, *labels: str) -> Metric:
    return _metric("counter", name, text, values, *labels)


class _Collector(Collector):
    def __init__(self, state: State) -> None:
        self._state = state

    def collect(self) -> Iterator[Metric]:
        state, health = self._state, self._state.health()
        status, storage, webhook = state.daemon.status(), health.storage, state.alerts.webhook
        states: Samples = {
            (switch.name, each): switch.state == each
            for switch in health.switches
            for each in get_args(SwitchState)
        }
        counts = Counter(each.alert for each in health.alerts)
        firing: Samples = {(name,): counts[name] for name in state.alerts.names}
        notices: Samples = {("delivered",): webhook.delivered, ("dropped",): webhook.dropped}
        rows: Samples = {("written",): storage.written_rows, ("dropped",): storage.dropped_rows}
        yield _gauge("build_info", "The version that runs.", {(health.version,): 1}, "version")
        yield _gauge("primary", "1 as the primary, and 0 as a standby.", health.role == "primary")
        yield _gauge("ready", "1 once the primary has programmed every switch.", health.ready)
        yield _gauge("config_ok", "0 if the last reload was refused.", not status.config_error)
        yield _gauge("switch_state", "1 for each switch's state.", states, "switch", "state")
        yield _gauge("links", "Links in the topology.", health.links)
        yield _gauge("links_down", "Links whose heartbeats stopped.", len(health.down_links))
        yield _gauge("alerts_firing", "Places where each alert fires.", firing, "alert")
        yield _counter("webhook_notices", "Notices for the webhook.", notices, "outcome")
        yield _gauge("storage_ok", "0 while rows cannot be written.", not storage.error)
        yield _gauge("storage_size_bytes", "The size of the stored tables.", storage.size_bytes)
        yield _gauge("storage_files", "Parquet files in the store.", storage.files)
        yield _counter("storage_rows", "Rows for the store.", rows, "outcome")
        if storage.committed_ns:
            name = "storage_commit_timestamp_seconds"
            yield _gauge(name, "When the last commit was made.", storage.committed_ns / 1e9)
        if recording := state.recording:
            text = "Lost packets that were named, by link and cause."
            yield _counter(
                "lost_packets", text, recording.losses, "upstream", "downstream", "cause"
            )
        for each in state.daemon.measures():
            by_switch: Samples = {(switch,): value for switch, value in each.values.items()}
            if "" in each.values:
                yield _metric(each.kind, each.name, each.help, each.values[""])
            else:
                yield _metric(each.kind, each.name, each.help, by_switch, "switch")
