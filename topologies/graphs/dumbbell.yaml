# Two hosts on each side of one shared link.
hosts: [h1, h2, h3, h4]
switches: [s1, s2]
links:
  - {ends: [h1, s1], rate: 10Gbps, delay: 1us}
  - {ends: [h2, s1], rate: 10Gbps, delay: 1us}
  - {ends: [s1, s2], rate: 10Gbps, delay: 5us}
  - {ends: [h3, s2], rate: 10Gbps, delay: 1us}
  - {ends: [h4, s2], rate: 10Gbps, delay: 1us}
