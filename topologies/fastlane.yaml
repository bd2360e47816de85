# Forty servers answer at once, into a port that holds 64 KB. Compare `--set features={}`.
topology:
  leaf_spine: {leaves: 6, spines: 4, hosts_per_leaf: 8, rate: 10Gbps, delay: 1us}
queue_limit: 64KB
transport: {kind: reno, handshake: false}
features:
  fastlane: {}
  load_balancer: scatter
traffic:
  - partition_aggregate: {per_second: 200, size: 4KB, workers: 40, stop: 10ms}
