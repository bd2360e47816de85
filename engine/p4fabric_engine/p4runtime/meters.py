"""Indexed meters, and what they share with direct ones. All are of RFC 2698's kind."""

from collections.abc import Iterator

import numpy as np
from finsy.proto import p4r

from p4fabric_engine.p4runtime.errors import invalid, unimplemented
from p4fabric_engine.p4runtime.schema import Schema
from p4fabric_engine.p4runtime.store import (
    MODIFY,
    Change,
    Objects,
    as_updates,
    require_modify,
    select_indexes,
)
from p4fabric_engine.program.records import Meter
from p4fabric_engine.switch.externs import MeterRates, configure_meter, meter_rates
from p4fabric_engine.switch.loaded_program import LoadedProgram

_MAX_INT64 = (1 << 63) - 1


def decode_rates(config: p4r.MeterConfig) -> MeterRates:
    if min(config.cir, config.cburst, config.pir, config.pburst) < 0:
        raise invalid("a meter's rates and bursts cannot be negative")
    if config.cir > config.pir:
        raise invalid(f"the committed rate, {config.cir}, is above the peak rate, {config.pir}")
    if config.eburst:
        raise invalid("a two-rate meter has no excess burst")
    return MeterRates(config.cir, config.cburst, config.pir, config.pburst)


def encode_rates(meter: Meter, config: p4r.MeterConfig) -> None:
    """Leaves `config` unset for a meter that finds every packet green."""
    if rates := meter_rates(meter):
        # A meter holds floats, which round the largest int64 upwards.
        config.cir, config.cburst, config.pir, config.pburst = (min(v, _MAX_INT64) for v in rates)


def refuse_colour_counts(given: bool) -> None:
    if given:
        raise unimplemented("meters do not count packets by colour")


class Meters:
    def __init__(self, schema: Schema, loaded: LoadedProgram) -> None:
        self._arrays = Objects(
            "meter", ((key, loaded.meters[name]) for key, name in schema.meters.items())
        )

    def write(self, change: Change, message: p4r.MeterEntry) -> None:
        require_modify(change, "meter")
        refuse_colour_counts(message.HasField("counter_data"))
        meters = self._arrays[message.meter_id]
        indexes = select_indexes(message, len(meters.values))
        rates = decode_rates(message.config) if message.HasField("config") else None
        if indexes:
            configure_meter(meters[indexes.start], rates)
            meters.values[indexes.start : indexes.stop] = meters.values[indexes.start]

    def read(self, query: p4r.MeterEntry) -> Iterator[p4r.Entity]:
        refuse_colour_counts(query.HasField("counter_data"))
        for meter_id, meters in self._arrays.select(query.meter_id):
            for index in select_indexes(query, len(meters.values)):
                yield self._entity(meter_id, index)

    def changes(self) -> Iterator[p4r.Update]:
        for meter_id, meters in self._arrays.items():
            used = np.flatnonzero(meters.values["configured"]).tolist()
            yield from as_updates(MODIFY, (self._entity(meter_id, index) for index in used))

    def _entity(self, meter_id: int, index: int) -> p4r.Entity:
        entity = p4r.Entity()
        entry = entity.meter_entry
        entry.meter_id, entry.index.index = meter_id, index
        encode_rates(self._arrays[meter_id][index], entry.config)
        return entity
