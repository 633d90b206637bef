// The graph of links and prerequisites, with the selected portfolio highlighted.

import { createLabelPlacer, createScale, padExtent, renderChart, renderSvg } from "#report/chart.js";
import { computeExtent, renderSection, svg, truncateText } from "#report/dom.js";

const LINK_GRAPH_HEIGHT = 400;
const MAX_LABELED_NODE_COUNT = 40;

function drawLinkGraph(page, width) {
  const { result, state } = page;
  const { nodes, x, y, links, prerequisites } = result.view.graph;
  const height = nodes.length > 12 ? LINK_GRAPH_HEIGHT : LINK_GRAPH_HEIGHT * 0.7;
  const choices = result.getChoices(state.row);
  const scaleX = createScale(padExtent(computeExtent(x), 0.12), [0, width]);
  const scaleY = createScale(padExtent(computeExtent(y), 0.12), [0, height]);
  const points = nodes.map((project, index) => ({
    project,
    x: scaleX(x[index]),
    y: scaleY(y[index]),
    isChosen: choices.has(project),
  }));
  const renderEdges = (edges, kind) =>
    [false, true].map((isChosen) =>
      svg.path({
        class: `edge ${kind}${isChosen ? " chosen" : ""}`,
        d: edges
          .map((ends) => ends.map((index) => points[index]))
          .filter((ends) => ends.every((point) => point.isChosen) === isChosen)
          .map(([source, target]) => `M${source.x} ${source.y}L${target.x} ${target.y}`)
          .join(""),
      }),
    );
  const placeLabel = createLabelPlacer({ left: 0, right: width, top: 0, bottom: height });
  const hasLabels = nodes.length <= Math.min(MAX_LABELED_NODE_COUNT, width / 25);
  if (hasLabels) for (const point of points) placeLabel(point.x, point.y, 12, 12);
  const renderNode = (point) => {
    const name = result.projects.names[point.project];
    const text = truncateText(name, 26);
    const label = hasLabels && placeLabel(point.x, point.y, 6.3 * text.length, 14);
    return svg.g(
      { class: point.isChosen ? "node chosen" : "node", "data-project": result.projects.ids[point.project] },
      svg.circle({ cx: point.x, cy: point.y, r: hasLabels ? 6 : 4 }, svg.title({}, name)),
      label && svg.text({ x: label.x, y: label.y, class: "halo centered" }, text),
    );
  };
  return renderSvg(
    width,
    height,
    "Links and prerequisites between projects",
    {},
    renderEdges(links, "link"),
    renderEdges(prerequisites, "prerequisite"),
    points.map(renderNode),
  );
}

export function renderLinkSection(page) {
  const { graph } = page.result.view;
  return renderSection(
    "links",
    "How the projects connect",
    `Filled points are in ${page.result.formatName(page.state.row)}. A solid line is a link, which counts when both ends are chosen; a dotted line is a prerequisite. ${graph.omission}`,
    renderChart("graph", (width) => drawLinkGraph(page, width), {
      height: graph.nodes.length > 12 ? LINK_GRAPH_HEIGHT : LINK_GRAPH_HEIGHT * 0.7,
    }),
  );
}
