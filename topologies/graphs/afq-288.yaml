# The simulated cluster of Sharma et al., "Approximating Fair Queueing on Reconfigurable Switches".
leaf_spine: {leaves: 9, spines: 4, hosts_per_leaf: 32, rate: 10Gbps, uplink_rate: 40Gbps, delay: 1us}
