# Each of 250 hosts sends 10 MB to another. `p4fabric bench --htsim` times this.
topology:
  fat_tree: {k: 10, rate: 100Gbps, delay: 1us}
traffic:
  - permutation: {size: 10MB}
