# A link fails and returns. The controller misses its heartbeats and routes around it.
topology: graphs/leaf-spine.yaml
features:
  loss_radar: {}
traffic:
  - poisson: {sizes: hadoop, load: 0.3, stop: 12ms}
faults:
  - link_down: {link: [leaf1, spine1], at: 5ms, until: 9ms}
