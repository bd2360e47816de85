# Two tenants of one host, each held to a rate. With `kind: plain` their queues grow long.
topology: {star: {hosts: 3, rate: 10Gbps, delay: 5us}}
duration: 100ms
buffer: 3MB
transport: {kind: cubic, timeout: 10ms}
features:
  rate_limiter:
    kind: spring
    tenants:
      - {host: h1, rate: 1Gbps, match: {dst: h2}}
      - {host: h1, rate: 2Gbps}
record: [queues]
traffic:
  - flow: {src: h1, dst: h2, size: 10MB}
  - flow: {src: h1, dst: h3, size: 20MB}
