# Each of 250 hosts sends 40 MB to another. `p4fabric bench --htsim` times this.
topology:
  fat_tree: {k: 10, rate: 100Gbps, delay: 1us}
# With 1,000 B, htsim's HPCC lets a window grow until one of its assertions fails.
transport: {kind: hpcc, payload: 4000B}
traffic:
  - permutation: {size: 40MB}
