# 16 hosts under 8 edge, 8 aggregation and 4 core switches.
fat_tree: {k: 4, rate: 100Gbps, delay: 1us}
