topology:
  star: {hosts: 9, rate: 100Gbps, delay: 1us}
transport: {kind: swift.py, parameters: {target: 8us}}
record: [queues]
traffic:
  - incast: {senders: 8, size: 10MB}
