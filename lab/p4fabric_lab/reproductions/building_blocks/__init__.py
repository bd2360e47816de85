"""Protocols made of approximate building blocks. Figures are numbered as in the dissertation."""

from p4fabric_lab.reproductions.building_blocks import (
    accuracy,
    applications,
    balancers,
    conga,
    feedback,
)

PAPER = (
    "Sharma, Kaufmann, Anderson, Kim, Krishnamurthy, Nelson and Peter, Evaluating the Power of "
    "Flexible Packet Processing for Network Resource Allocation, NSDI 2017; as chapter 3 of "
    "Sharma's dissertation (University of Washington, 2019)"
)
STUDIES = (
    accuracy.CARDINALITY,
    accuracy.ARITHMETIC,
    feedback.STUDY,
    conga.STUDY,
    balancers.FLOWLETS,
    balancers.WCMP,
    applications.CODEL,
    applications.DETECTION,
)
