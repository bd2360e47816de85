"""From a target's tables to what users keep and read: the folder, the summary and the report."""
