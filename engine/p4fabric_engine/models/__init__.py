"""Queues that no switch has, as yardsticks for what P4 can do with the ones that it has."""
