# 88,064 devices, for `p4fabric plan`. A run needs fewer, such as radix: 4.
jupiter: {rate: 10Gbps, uplink_rate: 40Gbps, delay: 1us}
