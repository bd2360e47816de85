# The fabric of the HPCC paper's simulations: 320 hosts under 20 edge, 20 aggregation and 16 core
# switches.
fat_tree: {k: 8, pods: 5, hosts_per_edge: 16, rate: 100Gbps, uplink_rate: 400Gbps, delay: 1us}
