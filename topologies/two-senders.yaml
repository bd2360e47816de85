# Two flows share one link, slowly enough for BMv2. Compare with --set transport=reno.
topology:
  star: {hosts: 3, rate: 2Mbps, delay: 10ms}
# The default increase allows for ten flows here. This allows for four, and is fairer in real time.
transport: {kind: hpcc, additive_increase: 130B}
duration: 12s
buffer: 200KB
record: [queues, throughput]
queue_interval: 50ms
traffic:
  - flow: {src: h1, dst: h3, size: 1GB}
  - flow: {src: h2, dst: h3, size: 1GB, start: 500ms}
