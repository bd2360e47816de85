about: DeTail's load balancing, over two priorities
tofino: 2
features: [detail, priorities]
stages: 16
