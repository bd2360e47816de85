"""How a command's FLOW is written: a `flow_id`, or two ends such as `h1,h9` or `h1:49152,h9`."""

import re
from dataclasses import dataclass

from p4fabric_lab.errors import BadInputError, suggest
from p4fabric_lab.results.database import Database, Row

KEY = "src_ip, dst_ip, proto, src_port, dst_port"

_END = r"([^,:>]+?)(?::([0-9]{1,5}))?"
_ENDS = re.compile(rf"{_END} *(?:,|->) *{_END}")


@dataclass(frozen=True)
class Names:
    by_address: dict[str, str]

    @staticmethod
    def of(database: Database) -> "Names":
        return Names({row["ip"]: row["name"] for row in database.rows("FROM hosts")})

    def flow(self, row: Row) -> str:
        """As FLOW takes it."""
        ends = [(row[f"{end}_ip"], row[f"{end}_port"]) for end in ("src", "dst")]
        return ",".join(
            f"{self.by_address.get(ip, ip)}:{port}".removesuffix(":None") for ip, port in ends
        )


def flow_condition(text: str, database: Database) -> str:
    """SQL that holds for the rows of the flows that are meant. It has none of the user's text."""
    if re.fullmatch("[0-9]{1,18}", text):
        if "flows" not in database.names:
            raise BadInputError("FLOW: there is no table `flows` to number them; give SRC,DST")
        if not database.rows(f"FROM flows WHERE flow_id = {int(text)}"):
            count = database.row("SELECT count(*) AS n FROM flows")["n"]
            raise BadInputError(f"FLOW: there is no flow {text}; the {count:,} are numbered from 0")
        return f"({KEY}) IN (SELECT {KEY} FROM flows WHERE flow_id = {int(text)})"
    if not (match := _ENDS.fullmatch(text)):
        raise BadInputError(f"FLOW: {text!r} is neither a flow_id nor two ends, such as h1,h9")
    names = Names.of(database).by_address
    addresses = {name: ip for ip, name in names.items()} | {ip: ip for ip in names}
    terms = []
    for side, host, port in (("src", *match.group(1, 2)), ("dst", *match.group(3, 4))):
        if host not in addresses:
            raise BadInputError(f"FLOW: there is no host {host!r}; {suggest(host, names.values())}")
        terms.append(f"{side}_ip = '{addresses[host].replace(chr(39), '')}'")
        terms += [f"{side}_port = {int(port)}"] if port else []
    return " AND ".join(terms)
