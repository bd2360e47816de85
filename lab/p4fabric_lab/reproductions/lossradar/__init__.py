"""LossRadar's evaluation. Sections and figures are numbered as in the dissertation."""

from p4fabric_lab.reproductions.lossradar import corrupted_rule, fat_tree, recovery

PAPER = (
    "Li, Miao, Kim and Yu, LossRadar: Fast Detection of Lost Packets in Data Center Networks, "
    "CoNEXT 2016; as chapter 5 of Li's dissertation (Harvard, 2020)"
)
STUDIES = (fat_tree.STUDY, recovery.STUDY, corrupted_rule.STUDY)
