# Clocks stay within their bounds while the root fails and its backup takes over.
topology: graphs/fat-tree-k4.yaml
duration: 10ms
features: {sundial: {}, int: {}}
traffic:
  - poisson: {sizes: web_search, load: 0.3}
faults:
  - root_down: {at: 5ms}
