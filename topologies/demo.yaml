# Web-search traffic on a fat tree with two faults that nobody tells the controller of.
topology: graphs/fat-tree-k4.yaml
duration: 10ms
seed: 1
transport: hpcc
features:
  loss_radar: {}
  flow_radar: {}
record: [queues]
traffic:
  - poisson: {sizes: web_search, load: 0.3, stop: 7ms}
faults:
  - random_drop: {link: [agg1, core1], rate: 0.1%, at: 1ms}
  - blackhole: {switch: agg3, dst: h5, at: 3ms}
