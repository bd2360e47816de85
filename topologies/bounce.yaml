# One link of a fat tree silently loses 1% of its packets, and NetBouncer's probes find it.
topology: graphs/fat-tree-k4.yaml
duration: 30ms
features: {netbouncer: {}}
faults:
  - random_drop: {link: [agg3, core2], rate: 0.01}
