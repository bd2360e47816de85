"""LossRadar's algorithms (Li et al., CoNEXT 2016), apart from any I/O."""
