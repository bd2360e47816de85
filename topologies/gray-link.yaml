# Constant-rate UDP over a link that drops 1% of it. LossRadar names each packet.
topology: graphs/dumbbell.yaml
duration: 20ms
features:
  loss_radar: {}
traffic:
  - udp: {src: h1, dst: h3, rate: 2Gbps}
  - udp: {src: h4, dst: h2, rate: 2Gbps}
faults:
  - random_drop: {link: [s1, s2], rate: 1%, one_way: true, at: 5ms}
