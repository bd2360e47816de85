# A burst of UDP gets in the way of a TCP flow. Run it, and then `p4fabric explain h1,h16`.
topology:
  fat_tree: {k: 4, rate: 10Gbps, delay: 1us}
transport: {kind: dctcp, framing: tcp}
features:
  int: {period: 17us}
traffic:
  - flow: {src: h1, dst: h16, size: 500KB}
  - flow: {src: h3, dst: h15, size: 500KB}
  - udp: {src: h5, dst: h16, rate: 9500Mbps, start: 100us, stop: 2ms}
