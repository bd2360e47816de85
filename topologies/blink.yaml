# spine1 swallows what is sent to h33, which heartbeats cannot tell. leaf1 sees the flows stall.
topology:
  leaf_spine: {leaves: 2, spines: 3, hosts_per_leaf: 32, rate: 10Gbps, delay: 5us}
buffer: 4MB
transport: {kind: dctcp, framing: tcp}
features:
  blink: {}
traffic:
  - incast: {senders: 60, size: 500KB, dst: h33}
faults:
  - blackhole: {switch: spine1, dst: h33, at: 5ms}
