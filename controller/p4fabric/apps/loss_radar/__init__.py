"""Finds every lost packet: where, which, and why."""

import asyncio
from collections import defaultdict

import numpy as np

from p4fabric.acl import acl_entries
from p4fabric.app import App, Fabric
from p4fabric.apps.loss_radar.batches import BatchCollector
from p4fabric.apps.loss_radar.findings import Findings
from p4fabric.apps.loss_radar.meters import Meters, meter_entries, open_bank
from p4fabric.apps.loss_radar.mitigation import Mitigator
from p4fabric.apps.loss_radar.reporter import Reporter
from p4fabric.apps.loss_radar.tables import TABLES
from p4fabric.entries import Entry, default_entry
from p4fabric.features.loss_radar import LossRadarSettings
from p4fabric.loss.deployment import Deployment
from p4fabric.loss.digest import decode_losses
from p4fabric.loss.plan import ROWS, Plan, make_plan
from p4fabric.readout.epochs import LAG_EPOCHS
from p4fabric.sketch import CELL_WORDS
from p4fabric.switch import Switch
from p4fabric.workload import Workload

_EPOCHS_BETWEEN_PROBES = 5


class LossRadar(App):
    tables = TABLES
    _plan: Plan

    def __init__(self, settings: LossRadarSettings, workload: Workload | None) -> None:
        self._settings = settings
        self._workload = workload

    async def install(self, fabric: Fabric) -> None:
        deployment = Deployment(fabric.topology, self._settings)
        switches = [fabric.switches[name] for name in deployment.switches]
        farthest = max(
            (switch.capabilities for switch in switches),
            key=lambda target: (not target.reads_registers, target.control_latency_ns),
        )
        row_cells = min(switch.pipeline.register_size("upstream.row0") for switch in switches)
        self._plan = make_plan(deployment, farthest, self._workload, row_cells)
        fabric.recorder.expect_lag(LAG_EPOCHS * self._plan.epoch_ns + fabric.links.detection_ns)
        entries: dict[str, list[Entry]] = defaultdict(list)
        for name, each in meter_entries(self._plan):
            entries[name].append(each)
        audit = list(acl_entries(fabric.acl, "acl_audit.rules", "intended", "unintended"))

        async def install(switch: Switch) -> None:
            # Tofino has no stage to spare for p4src/diagnosis.p4.
            if switch.pipeline.has("tables", "acl_audit.rules"):
                await switch.install("loss radar", entries[switch.name] + audit)
                await switch.set_default(default_entry("acl_audit.rules", "unintended"))
            elif self._settings.mitigate or self._settings.black_boxes:
                raise LookupError(f"{switch.name} can neither mitigate nor meter black boxes")
            else:
                await switch.install("loss radar", entries[switch.name])
            await switch.set_default(default_entry("departure.loss_radar.mode", "on"))

        # Every switch must be ready to count and remove tags before any adds one.
        await asyncio.gather(*map(install, switches))
        await asyncio.gather(*(open_bank(switch, 0) for switch in switches))
        self._record_coverage(fabric)
        # Loading the decoder holds up the event loop, which must not happen once time runs.
        decode_losses(np.zeros((ROWS, 1, CELL_WORDS), np.uint32), 0)

    def _record_coverage(self, fabric: Fabric) -> None:
        deployment, regions = self._plan.deployment, self._plan.regions
        in_hosts = deployment.hosts_of_virtual_switches.items()
        links = [
            link
            for link in deployment.links
            if (link.node, link.peer) not in in_hosts and (link.peer, link.node) not in in_hosts
        ]
        fabric.recorder.extend(
            "loss_coverage",
            {
                "upstream": [deployment.ends(link)[0] for link in links],
                "downstream": [deployment.ends(link)[1] for link in links],
                "coverage": [deployment.coverage(link) for link in links],
                "cells": [regions[link][0].cells if link in regions else None for link in links],
            },
        )

    async def collect(self, fabric: Fabric) -> None:
        plan, settings, meters = self._plan, self._settings, Meters(fabric, self._plan)
        findings = Findings(fabric, plan)
        probe_interval_ns = settings.probe_interval or _EPOCHS_BETWEEN_PROBES * plan.epoch_ns
        mitigator = Mitigator(fabric, findings, probe_interval_ns) if settings.mitigate else None
        reporter = Reporter(fabric, plan, findings, mitigator)
        collectors = [
            BatchCollector(fabric, fabric.switches[name], plan, meters, reporter)
            for name in plan.deployment.switches
        ]

        async def collect_all() -> None:
            await asyncio.gather(*(collector.run() for collector in collectors))
            reporter.close()

        await asyncio.gather(collect_all(), reporter.run(), findings.keep_current())
        findings.conclude()
        if mitigator:
            await mitigator.finish()
