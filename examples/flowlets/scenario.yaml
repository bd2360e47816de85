# Flowlet switching with two choices, from the building blocks in p4src/lib.
topology:
  leaf_spine: {leaves: 2, spines: 4, hosts_per_leaf: 8, rate: 10Gbps, delay: 1us}
program: flowlets.json
apps: [flowlets.py]
transport: reno
traffic:
  - poisson: {sizes: hadoop, load: 0.6, stop: 10ms}
