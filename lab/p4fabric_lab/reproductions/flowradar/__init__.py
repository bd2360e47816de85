"""FlowRadar: memory for 100,000 flows, network-wide decoding, and transient faults."""

from p4fabric_lab.reproductions.flowradar import decoding, fabric

PAPER = "Li, Miao, Kim and Yu, FlowRadar: A Better NetFlow for Data Centers, NSDI 2016"
STUDIES = (*decoding.STUDIES, *fabric.STUDIES)
