// Draws each chart from its data-figure. Drawing one again keeps the reader's zoom,
// unless the dashboard's window has changed.
function drawCharts(root) {
  const font = {family: getComputedStyle(document.body).fontFamily, color: "#3d4b5f", size: 12};
  const config = {responsive: true, displaylogo: false, modeBarButtons: [["resetScale2d", "toImage"]]};
  const uirevision = `window ${new URLSearchParams(location.search).get("window") ?? "5min"}`;
  for (const chart of root.querySelectorAll(".chart")) {
    const {data, layout} = JSON.parse(chart.dataset.figure);
    chart.style.height = `${layout.height}px`;
    Plotly.react(chart, data, {...layout, font, uirevision}, config);
  }
}
