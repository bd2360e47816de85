# Four senders of different appetites share one port, under approximate fair queueing.
# With `--set features.scheduler=null` the greediest takes the most. It is slow enough for bmv2.
topology:
  star: {hosts: 5, rate: 10Mbps, delay: 1ms}
duration: 8s
buffer: 2MB
features:
  scheduler: {kind: afq}
record: [throughput]
queue_interval: 500ms
traffic:
  - udp: {src: h2, dst: h1, rate: 1Mbps}
  - udp: {src: h3, dst: h1, rate: 4Mbps}
  - udp: {src: h4, dst: h1, rate: 6Mbps, start: 2s}
  - udp: {src: h5, dst: h1, rate: 9Mbps, start: 4s}
