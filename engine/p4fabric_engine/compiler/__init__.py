"""Turns BMv2 JSON into native code, through LLVM."""
