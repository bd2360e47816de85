"""Conditions that need attention, and telling people of them."""
