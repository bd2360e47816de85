"""The kinds of load balancer. Plain ECMP is routing alone."""

from p4fabric.apps.balancing.balancer import Balancer, Flowlets, Scatter, Wcmp
from p4fabric.apps.balancing.conga import Conga
from p4fabric.apps.balancing.detail import Detail
from p4fabric.apps.balancing.presto import Presto

BALANCERS: dict[str, type[Balancer]] = {
    "wcmp": Wcmp,
    "flowlet": Flowlets,
    "conga": Conga,
    "scatter": Scatter,
    "detail": Detail,
    "presto": Presto,
}
