show($("curve"), lineChart(report.curve.steps, report.curve.returns));
show($("returns"), returnsChart(report.episodes));
startGraph();
startReplay();
startNodes();
