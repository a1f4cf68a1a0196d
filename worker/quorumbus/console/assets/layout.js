// Places a graph's nodes, with dagre. Many nodes with the same neighbours are packed into one grid first.
import { Graph, layout } from "./vendor/dagre.js";

const WIDTH = 200;
const CHIP = { width: 150, height: 24, gap: 4, margin: 8 };
const PACKED_FROM = 9;
const THINNED_FROM = 40;
const MOST_BOXES = 500;
const MESSAGES = ["event", "signal", "channel"];

export const isMessage = (node) => MESSAGES.includes(node.kind);
export const heightOf = (node) => (isMessage(node) ? 32 : 50 + 30 * node.meters.length);

// Null if it is too large to read, or to lay out while someone waits.
export function place(whole) {
  const graph = whole.nodes.length < THINNED_FROM ? whole : thinned(whole);
  const boxes = boxesOf(graph);
  const boxOf = new Map(boxes.flatMap((box, index) => box.nodes.map((node) => [node.id, `box${index}`])));
  const edges = new Map(graph.edges.map((edge) => [`${boxOf.get(edge.source)} ${boxOf.get(edge.target)}`, edge]));
  if (boxes.length > MOST_BOXES || edges.size > 2 * MOST_BOXES) return null;

  const drawing = new Graph({ compound: true });
  drawing.setGraph({ rankdir: "LR", nodesep: 16, edgesep: 18, ranksep: 52, marginx: 20, marginy: 24 });
  for (const { id } of graph.clusters) drawing.setNode(id, {});
  for (const { id, parent } of graph.clusters) if (parent) drawing.setParent(id, parent);
  boxes.forEach(({ nodes, width, height }, index) => {
    drawing.setNode(`box${index}`, { width, height });
    if (nodes[0].cluster) drawing.setParent(`box${index}`, nodes[0].cluster);
  });
  for (const [ends, { label }] of edges) {
    const room = label ? { width: Math.min(label.length, 20) * 6, height: 14, labelpos: "c" } : {};
    drawing.setEdge(...ends.split(" "), room);
  }
  layout(drawing);

  const frame = (id) => {
    const { x, y, width, height } = drawing.node(id);
    return { left: x - width / 2, top: y - height / 2, width, height };
  };
  const columns = new Map();
  boxes.forEach(({ width }, index) => {
    const { x } = drawing.node(`box${index}`);
    columns.set(x, Math.max(columns.get(x) ?? 0, width));
  });
  const { width, height } = drawing.graph();
  return {
    width,
    height,
    nodes: new Map(boxes.flatMap((box, index) => seats(box, frame(`box${index}`)))),
    frames: [
      ...graph.clusters.map(({ id, label }) => ({ label, ...frame(id) })),
      ...boxes.flatMap((box, index) => (box.columns ? [frame(`box${index}`)] : [])),
    ],
    edges: [...edges].map(([ends, edge]) => {
      const [source, target] = ends.split(" ");
      const { points, x, y } = drawing.edge(source, target);
      return { ...edge, x, y, path: curve(frame(source), points, frame(target), columns) };
    }),
  };
}

// An event's edge to a binding is left out where the same event leads there through one of its members.
function thinned(graph) {
  const into = Map.groupBy(graph.edges, (edge) => edge.target);
  const leadsTo = (source, target) => into.get(target)?.some((edge) => edge.source === source);
  const isImplied = ({ kind, source, target, label }) =>
    kind === "trigger" &&
    !label &&
    into.get(target).some((edge) => edge.kind === "requires" && leadsTo(source, edge.source));
  return { ...graph, edges: graph.edges.filter((edge) => !isImplied(edge)) };
}

function boxesOf({ nodes, edges }) {
  const neighbours = new Map(nodes.map((node) => [node.id, []]));
  for (const { source, target, label } of edges) {
    neighbours.get(source).push(["to", target, label]);
    neighbours.get(target).push(["from", source, label]);
  }
  const likeness = (node) => JSON.stringify([node.cluster, node.meters.length ? node.id : neighbours.get(node.id)]);
  return [...Map.groupBy(nodes, likeness).values()].flatMap((alike) => {
    if (alike.length < PACKED_FROM)
      return alike.map((node) => ({ nodes: [node], width: WIDTH, height: heightOf(node) }));
    const columns = Math.min(4, Math.ceil(alike.length / 12));
    const across = (count, size) => count * (size + CHIP.gap) - CHIP.gap + 2 * CHIP.margin;
    const rows = Math.ceil(alike.length / columns);
    return { nodes: alike, columns, width: across(columns, CHIP.width), height: across(rows, CHIP.height) };
  });
}

function seats({ nodes, columns }, frame) {
  if (!columns) return [[nodes[0].id, frame]];
  const { width, height, gap, margin } = CHIP;
  return nodes.map(({ id }, index) => {
    const left = frame.left + margin + (index % columns) * (width + gap);
    const top = frame.top + margin + Math.floor(index / columns) * (height + gap);
    return [id, { left, top, width, height, isChip: true }];
  });
}

// Leaves a box on its right and enters on the left, running level wherever it passes a column of others.
function curve(from, points, to, columns) {
  const isForward = to.left > from.left;
  const side = (box, isRight) => ({ x: box.left + (isRight ? box.width : 0), y: box.top + box.height / 2 });
  const reach = (x) => columns.get(x) / (isForward ? 2 : -2);
  const passed = points.slice(1, -1).filter(({ x }) => columns.has(x));
  const level = passed.flatMap(({ x, y }) => [
    { x: x - reach(x), y },
    { x: x + reach(x), y },
  ]);
  const [first, ...rest] = [side(from, isForward), ...level, side(to, !isForward)];
  const bend = (point, index) => {
    const last = rest[index - 1] ?? first;
    const middle = (last.x + point.x) / 2;
    return `C${middle} ${last.y} ${middle} ${point.y} ${point.x} ${point.y}`;
  };
  return `M${first.x} ${first.y}${rest.map(bend).join("")}`;
}
