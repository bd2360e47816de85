# Web-search traffic on a fat tree, and three troubles that nobody tells the controller of:
# a link that drops at random, a switch that swallows one host's packets, and an incast.
topology: graphs/fat-tree-k4.yaml
duration: 10ms
seed: 1
buffer: 1MB
transport: hpcc
features:
  loss_radar: {}
  flow_radar: {}
  link_load: {period: 500us}
record: [queues]
traffic:
  - poisson: {sizes: web_search, load: 0.2, stop: 8ms}
  - incast: {senders: 15, size: 200KB, dst: h12, start: 6ms}
faults:
  - random_drop: {link: [agg1, core1], rate: 1%, at: 1ms}
  - blackhole: {switch: agg3, dst: h5, at: 3ms}
