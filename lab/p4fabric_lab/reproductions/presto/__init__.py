"""Presto's evaluation. Figures and tables are numbered as in the dissertation."""

from p4fabric_lab.reproductions.presto import elephants, linux, mice

PAPER = (
    "He, Rozner, Agarwal, Felter, Carter and Akella, Presto: Edge-based Load Balancing for Fast "
    "Datacenter Networks, SIGCOMM 2015; as chapter 2 of He's dissertation (Wisconsin, 2017)"
)
STUDIES = (
    elephants.REORDERING,
    elephants.THROUGHPUT,
    *mice.STUDIES,
    elephants.FAILURE,
    *linux.STUDIES,
)
