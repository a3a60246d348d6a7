import { formatNumber, numbersOf, type Row, type Summary } from './summary.ts';

const TEXT_COLUMNS = 2;
const MIN_WIDTH = 3;

function formatCell(cell: Row['cells'][number]): string {
  if (cell === undefined) return '';
  if (cell === 'failed') return 'failed';
  const percent = Math.round(cell.spread * 100);
  return formatNumber(cell.median) + (percent > 0 ? ` ±${percent}%` : '');
}

function formatRatio(cell: Row['cells'][number]): string {
  const ratio = numbersOf(cell)?.ratio;
  return ratio === undefined ? '' : `${formatNumber(ratio)}×`;
}

function formatGoal({ goal, met }: Row): string {
  if (!goal) return '';
  const bound = `${goal.bound === 'atLeast' ? '≥' : '≤'} ${formatNumber(goal.value)}${goal.relative ? '×' : ''}`;
  return met === undefined ? bound : `${bound}, ${met ? 'met' : 'missed'}`;
}

export function toMarkdown({ targets, rows, notes }: Summary): string {
  const [first, ...others] = targets;
  const header = ['Scenario', 'Figure', ...targets, ...others.map((other) => `${other} / ${first}`), 'Goal'];
  const body = rows.map((row, index) => [
    rows[index - 1]?.scenario === row.scenario ? '' : row.scenario,
    row.figure,
    ...row.cells.map(formatCell),
    ...row.cells.slice(1).map(formatRatio),
    formatGoal(row),
  ]);
  const widths = header.map((title, column) =>
    Math.max(MIN_WIDTH, title.length, ...body.map((cells) => cells[column]?.length ?? 0)),
  );
  const rule = widths.map((width, column) => (column < TEXT_COLUMNS ? '' : ':').padStart(width, '-'));
  const pad = (text: string, column: number): string =>
    column < TEXT_COLUMNS ? text.padEnd(widths[column] ?? 0) : text.padStart(widths[column] ?? 0);
  return [
    ...[header, rule, ...body].map((cells) => `| ${cells.map(pad).join(' | ')} |`),
    '',
    'Figures are medians; ± is half the range over the rounds.',
    ...notes.map((note) => `- ${note}`),
  ].join('\n');
}
