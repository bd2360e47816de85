"""An app for each feature: what it installs, and what it collects."""
