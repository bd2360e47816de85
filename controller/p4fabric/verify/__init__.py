"""Whether the tables make the fabric one big switch, as netdiff asks (Dumitrescu et al., 2019).

netdiff executes any program symbolically. This knows the fabric's tables and no others, and holds
sets of packets as binary decision diagrams, so that all paths are followed at once.
"""
