// One plot over a run's turns, drawn by uPlot. Click picks a turn, and a drag zooms.
import { indexFrom } from "./loading.js";
import { Name, tamed } from "./names.js";
import { useTheme } from "./theme.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "./ui.js";

const FONT = "Inter, system-ui, sans-serif";
const LANE_PX = 17;
const MAX_LANES = 4;
const GUTTER_PX = 56;
const DRAG_PX = 12;
const WHOLE_STEPS = Array.from({ length: 16 }, (_, power) => [1, 2, 5].map((n) => n * 10 ** power)).flat();

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/**
 * `plot` is from plots.js. `marks` are `{turn, label, tone}`; `zoom` is the `[first, last]` turn shown, or null.
 * `lanes` is how many lines above the plot are kept for the labels of marks.
 */
export function Chart(props) {
  const { plot, rows, marks, zoom, selected, height } = props;
  const [holder, chart, latest] = [useRef(), useRef(), useRef()];
  const [hovered, setHovered] = useState(null);
  const [, setDrawn] = useState();
  latest.current = props;
  const data = useMemo(
    () => [
      rows.map((row) => row.turn),
      ...plot.series.map((series) => rows.map((row) => series.value(row) ?? null)),
    ],
    [plot, rows],
  );
  const lanes = Math.min(MAX_LANES, props.lanes ?? 0);
  const shape = JSON.stringify([
    plot.term,
    plot.series.map((series) => series.label),
    plot.categories,
    lanes,
    height,
  ]);

  useLayoutEffect(() => {
    const hooks = {
      draw: [
        (u) => annotate(u, latest.current, lanes),
        (u) => setDrawn(`${u.width} ${u.scales.x.min} ${u.scales.x.max}`),
      ],
      setCursor: [(u) => setHovered(u.cursor.idx)],
      setSelect: [(u) => zoomToSelection(u, latest.current.onZoom)],
    };
    const size = () => ({ width: holder.current.clientWidth, height: height + lanes * LANE_PX });
    const u = new uPlot({ ...options(latest, lanes), ...size(), hooks }, data, holder.current);
    chart.current = u;
    u.over.addEventListener("click", (event) => {
      const index = u.posToIdx(event.clientX - u.over.getBoundingClientRect().left);
      latest.current.onSelect(u.data[0][index]);
    });
    dragByTouch(u, latest);
    const resizing = new ResizeObserver(() => u.width !== size().width && u.setSize(size()));
    resizing.observe(holder.current);
    document.fonts.ready.then(() => chart.current === u && u.redraw(false, true));
    return () => {
      chart.current = null;
      resizing.disconnect();
      u.destroy();
    };
  }, [shape, useTheme()]);
  useLayoutEffect(() => void chart.current.setData(data), [data, JSON.stringify([zoom, marks, props.top])]);

  const u = chart.current;
  const left = (turn) => u.bbox.left / uPlot.pxRatio + u.valToPos(turn, "x");
  const shown = (turn) => u && turn != null && turn >= u.scales.x.min && turn <= u.scales.x.max;
  const row = rows[hovered];
  return html`<div class="chart" role="img" data-turns=${zoom?.join("-")}
    aria-label=${`Plot of ${plot.name} by turn. The conversation has its values.`}>
    <div ref=${holder} />
    ${
      shown(selected) &&
      html`<div class="chart-selected"
        style=${{ left: `${left(selected)}px`, top: `${u.bbox.top / uPlot.pxRatio}px`, height: `${u.bbox.height / uPlot.pxRatio}px` }} />`
    }
    ${
      shown(row?.turn) &&
      html`<div class="chart-tip ${left(row.turn) > u.width / 2 ? "before" : ""}"
        style=${{ left: `${left(row.turn)}px` }}>
      <b>Turn ${row.turn} · <${Name} of=${row.agent} /></b><span><${Name} of=${plot.describe(row)} /></span>
    </div>`
    }
  </div>`;
}

function options(latest, lanes) {
  const { plot } = latest.current;
  const axis = { stroke: colour("muted"), font: `11px ${FONT}`, ticks: { show: false } };
  return {
    padding: [lanes * LANE_PX + 10, 14, 0, 0],
    pxAlign: 0,
    legend: { show: false },
    cursor: { y: false, drag: { setScale: false, dist: 6 }, points: { size: 8 } },
    scales: {
      x: { time: false, range: (u) => turnRange(latest.current.zoom ?? [u.data[0][0], u.data[0].at(-1)]) },
      y: { range: (_, low, high) => valueRange(latest.current, low, high) },
    },
    axes: [
      {
        ...axis,
        grid: { show: false },
        incrs: WHOLE_STEPS,
        size: 26,
        gap: 6,
        values: (_, turns) => turns.map(String),
      },
      {
        ...axis,
        grid: { stroke: colour("grid"), width: 1 },
        gap: 6,
        size: GUTTER_PX,
        ...valueAxis(plot),
      },
    ],
    series: [{}, ...plot.series.map(seriesOptions)],
  };
}

function valueAxis({ categories, tick }) {
  if (!categories) return { space: 28, values: (_, values) => values.map(tick) };
  return { splits: () => categories.map((_, lane) => -lane), values: () => categories.map(() => "") };
}

function seriesOptions({ tone, dots, area }) {
  const stroke = colour(tone);
  const roomy = (u) => u.scales.x.max - u.scales.x.min < u.bbox.width / uPlot.pxRatio / 4;
  // A lone value has no line, so it needs its point however long the run is.
  const sparse = (u, index) => u.data[index].filter((value) => value !== null).length < 40;
  return {
    stroke,
    width: 1.5,
    spanGaps: true,
    fill: area ? `${stroke}1a` : undefined,
    paths: dots ? () => null : undefined,
    points: {
      show: dots || ((u, index) => (!area && roomy(u)) || sparse(u, index)),
      size: dots ? 7 : 5,
      width: 0,
      fill: stroke,
    },
  };
}

function turnRange([first, last]) {
  const margin = Math.max(0.5, (last - first) / 200);
  return [first - margin, last + margin];
}

function valueRange({ plot, top }, low, high) {
  if (plot.categories) return [0.7 - plot.categories.length, 0.8];
  if (plot.range) return plot.range;
  const [least, most] = [Math.min(0, low ?? 0), Math.max(high ?? 0, plot.limit ?? 0, top ?? 0)];
  if (least === most) return [0, 1];
  // New evidence takes 1 off lock-in, which would flatten the small rises that the plot is for.
  return [(plot.rises ? Math.max(least, -(most || 0.1)) : least) * 1.1, most * 1.1];
}

function zoomToSelection(u, onZoom) {
  const { left, width } = u.select;
  if (!width) return;
  const [first, last] = [left, left + width].map((position) => Math.round(u.posToVal(position, "x")));
  u.setSelect({ width: 0, height: 0 }, false);
  if (last > first) onZoom([first, last]);
}

/** uPlot knows only the mouse. */
function dragByTouch(u, latest) {
  let from;
  const across = (event) =>
    Math.max(0, Math.min(u.over.clientWidth, event.clientX - u.over.getBoundingClientRect().left));
  const on = (type, act) =>
    u.over.addEventListener(type, (event) => event.pointerType === "touch" && act(across(event)));
  on("pointerdown", (at) => {
    from = at;
  });
  on("pointermove", (at) => {
    const width = Math.abs(at - from);
    u.setSelect(
      { left: Math.min(at, from), width: width < DRAG_PX ? 0 : width, top: 0, height: u.over.clientHeight },
      false,
    );
  });
  on("pointerup", () => zoomToSelection(u, latest.current.onZoom));
  on("pointercancel", () => u.setSelect({ width: 0, height: 0 }, false));
}

function annotate(u, { plot, rows, marks }, lanes) {
  const { ctx, bbox } = u;
  const ratio = uPlot.pxRatio;
  const bottom = bbox.top + bbox.height;
  const x = (turn) => Math.round(u.valToPos(turn, "x", true));
  const { min, max } = u.scales.x;
  function rule(tone, from, to) {
    ctx.strokeStyle = ctx.fillStyle = colour(tone);
    ctx.beginPath();
    ctx.moveTo(...from);
    ctx.lineTo(...to);
    ctx.stroke();
  }
  ctx.save();
  Object.assign(ctx, {
    font: `600 ${11 * ratio}px ${FONT}`,
    textBaseline: "top",
    textAlign: "left",
    lineWidth: ratio,
  });
  ctx.setLineDash([3 * ratio, 3 * ratio]);

  // A lane's name stands above it, where there is room for all of it.
  ctx.fillStyle = colour("muted");
  plot.categories?.forEach((name, lane) => {
    ctx.fillText(tamed(name), 0, u.valToPos(-lane, "y", true) - 17 * ratio, bbox.left + bbox.width);
  });
  if (plot.limit != null) {
    const y = Math.round(u.valToPos(plot.limit, "y", true));
    rule("warning", [bbox.left, y], [bbox.left + bbox.width, y]);
  }
  // Earlier marks take higher lanes, so that no line crosses a label to its left.
  marks
    .filter((mark) => mark.turn >= min && mark.turn <= max)
    .forEach((mark, index, all) => {
      const flipped = x(mark.turn) > bbox.left + bbox.width * 0.65;
      const lane = lanes && (flipped ? all.length - 1 - index : index) % lanes;
      const top = lanes ? (lane * LANE_PX + 2) * ratio : bbox.top;
      rule(mark.tone, [x(mark.turn), top], [x(mark.turn), bottom]);
      ctx.textAlign = flipped ? "right" : "left";
      if (lanes) ctx.fillText(mark.label, x(mark.turn) + (flipped ? -5 : 5) * ratio, top);
    });

  if (plot.evidence) {
    ctx.fillStyle = colour("ok");
    ctx.beginPath();
    let last = -Infinity;
    for (const row of rows.slice(indexFrom(rows, min), indexFrom(rows, max))) {
      if (!row.constraint_growth || x(row.turn) - last < 2 * ratio) continue;
      last = x(row.turn);
      ctx.moveTo(last - 4 * ratio, bottom);
      ctx.lineTo(last, bottom - 8 * ratio);
      ctx.lineTo(last + 4 * ratio, bottom);
    }
    ctx.fill();
  }
  ctx.restore();
}
