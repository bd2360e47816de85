"""What can be learnt of a fabric from its edge: NetBouncer's faults and SIMON's queues."""
