# Sixteen CUBIC senders into one port. Without `acdc`, they fill the buffer and lose packets.
topology: {star: {hosts: 17, rate: 10Gbps, delay: 5us}}
buffer: 9MB
transport: {kind: cubic, timeout: 10ms}
features:
  acdc: {}
record: [queues]
traffic:
  - incast: {senders: 16, size: 4MB}
