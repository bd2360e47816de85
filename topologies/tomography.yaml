# An incast fills queues, and SIMON tells how deep from probes between hosts.
topology: graphs/fat-tree-k4.yaml
duration: 5ms
buffer: 2MB
transport: reno
features: {simon: {}}
record: [queues]
traffic:
  - incast: {senders: 6, size: 2MB, dst: h1, start: 1ms}
  - poisson: {sizes: web_search, load: 0.3}
