"""A daemon's tables on disk: Parquet files that never change, and a manifest that lists them.

A file is synced before the manifest names it, and the manifest is replaced in one rename. So a
crash at any moment leaves the last commit whole, for every table at once, and readers take no lock.
"""
