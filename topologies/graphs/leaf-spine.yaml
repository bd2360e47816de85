# 32 hosts, with no oversubscription.
leaf_spine: {leaves: 4, spines: 2, hosts_per_leaf: 8, rate: 10Gbps, uplink_rate: 40Gbps, delay: 1us}
