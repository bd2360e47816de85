# Hadoop traffic at 30% load on the HPCC paper's fabric. `p4fabric bench` times this.
topology: graphs/hpcc-320.yaml
traffic:
  - poisson: {sizes: hadoop, load: 0.3, stop: 2ms}
