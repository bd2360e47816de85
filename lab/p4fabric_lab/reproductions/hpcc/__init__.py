"""HPCC's evaluation. Figures are numbered as in the chapter of Yuliang Li's thesis on it.

Where the paper has words and no number, the criterion is our reading of them.
"""

from p4fabric_lab.reproductions.hpcc import design_choices, fat_tree, testbed

PAPER = 'Li et al., "HPCC: High Precision Congestion Control", SIGCOMM 2019'
STUDIES = (*testbed.STUDIES, *fat_tree.STUDIES, *design_choices.STUDIES)
