"""AFQ's evaluation. Figures are numbered as in the chapter of Naveen Sharma's thesis on it."""

from p4fabric_lab.reproductions.afq import cluster, one_port

PAPER = 'Sharma et al., "Approximating Fair Queueing on Reconfigurable Switches", NSDI 2018'
STUDIES = (*cluster.STUDIES, *one_port.STUDIES)
