# Hadoop traffic at 30% load on a fat tree of 250 hosts, which htsim can build too.
topology:
  fat_tree: {k: 10, rate: 100Gbps, delay: 1us}
traffic:
  - poisson: {sizes: hadoop, load: 0.3, stop: 3ms}
