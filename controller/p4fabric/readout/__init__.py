"""Collecting what switches count: how often, by what means, and where it is analysed."""
