"""report.html. Figures are plain dicts for plotly.js, as plotly's Python classes load slowly."""
