# DeTail steers queries round a link that has fallen to a tenth of its rate.
# Compare with --set features.load_balancer=scatter, or =ecmp.
topology:
  fat_tree: {k: 4, rate: 10Gbps, delay: 1us}
buffer: 1MB
pfc: {threshold: 0.04}
transport: reno
features:
  load_balancer: detail
traffic:
  - request_response: {per_second: 20000, size: [2KB, 8KB, 32KB], priority: high, stop: 20ms}
  - poisson: {sizes: hadoop, load: 0.2, stop: 20ms}
faults:
  - degraded_link: {link: [edge1, agg1], rate: 1Gbps}
