# Slow enough for real time: run it, or open a shell on it, with --target live or bmv2.
topology:
  fat_tree: {k: 4, rate: 10Mbps, delay: 100us}
duration: 4s
buffer: 200KB
features:
  loss_radar: {}
  flow_radar: {}
record: [queues]
traffic:
  - udp: {src: h1, dst: h16, rate: 2Mbps}
  - udp: {src: h9, dst: h2, rate: 2Mbps}
faults:
  - random_drop: {link: [edge1, agg1], rate: 2%, at: 1s, until: 3s}
