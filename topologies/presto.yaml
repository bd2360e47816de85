# Presto on its paper's testbed: each of 16 hosts sends to the one eight further on.
topology:
  leaf_spine: {leaves: 4, spines: 4, hosts_per_leaf: 4, rate: 10Gbps, delay: 5us}
buffer: 9MB
transport: cubic
features:
  load_balancer: presto
traffic:
  - permutation: {size: 10MB, stride: 8}
