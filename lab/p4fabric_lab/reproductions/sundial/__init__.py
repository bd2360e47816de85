"""Sundial's evaluation. Sections and figures are numbered as in the dissertation."""

from p4fabric_lab.reproductions.sundial import bounds, intervals

PAPER = (
    "Li et al., Sundial: Fault-tolerant Clock Synchronization for Datacenters, OSDI 2020; "
    "as chapter 3 of Li's dissertation (Harvard, 2020)"
)
STUDIES = (*bounds.STUDIES, intervals.STUDY)
