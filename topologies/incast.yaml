# Sixteen hosts send to one at once. The report shows how quickly HPCC drains the queue.
topology:
  star: {hosts: 17, rate: 100Gbps, delay: 1us}
record: [queues]
traffic:
  - incast: {senders: 16, size: 1MB, dst: h17}
