import { formatNumber, numbersOf, type Summary } from './summary.ts';

const WIDTH = 760;
const BARS_LEFT = 170;
const BARS_WIDTH = 350;
const BARS_TOP = 48;
const ROW_HEIGHT = 26;
const BAR_HEIGHT = 16;

const escapeXml = (text: string): string => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

/** One bar for each rate: the last target's, as a multiple of the first's. */
export function toSvg({ targets, rows }: Summary): string {
  const bars = rows.flatMap(({ scenario, figure, cells }) => {
    const { ratio, median = 0 } = numbersOf(cells.at(-1)) ?? {};
    return figure.endsWith('/s') && ratio ? [{ scenario, ratio, rate: `${formatNumber(median)} ${figure}` }] : [];
  });
  if (bars.length === 0) throw new Error('a chart needs a rate that was measured on two targets');
  const pixelsPerRatio = BARS_WIDTH / Math.max(1, ...bars.map((bar) => bar.ratio));
  const xOf = (ratio: number): number => Math.round(BARS_LEFT + ratio * pixelsPerRatio);
  const bottom = BARS_TOP + bars.length * ROW_HEIGHT;
  const title = escapeXml(`Rate of ${targets.at(-1)} as a multiple of ${targets[0]}'s`);

  const shapes = bars.flatMap(({ scenario, ratio, rate }, index) => {
    const top = BARS_TOP + index * ROW_HEIGHT;
    const baseline = top + BAR_HEIGHT - 3;
    const label = `<tspan font-weight="bold">${formatNumber(ratio)}×</tspan><tspan dx="8" fill="#59636e">${escapeXml(rate)}</tspan>`;
    return [
      `<text x="${BARS_LEFT - 10}" y="${baseline}" text-anchor="end">${escapeXml(scenario)}</text>`,
      `<rect x="${BARS_LEFT}" y="${top}" width="${xOf(ratio) - BARS_LEFT}" height="${BAR_HEIGHT}" rx="2" fill="#2f7d6d"/>`,
      `<text x="${xOf(Math.max(1, ratio)) + 8}" y="${baseline}">${label}</text>`,
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 30}" role="img" font-family="sans-serif" font-size="13" fill="#1f2328">`,
    `<title>${title}</title>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    `<text x="${BARS_LEFT}" y="26" font-size="15" font-weight="bold">${title}</text>`,
    ...shapes,
    `<path d="M${xOf(1)} ${BARS_TOP - 6}V${bottom}" stroke="#d1570d" stroke-width="1.5" stroke-dasharray="4 3"/>`,
    `<text x="${xOf(1)}" y="${bottom + 16}" text-anchor="middle" fill="#b3480a">${escapeXml(`${targets[0]} = 1×`)}</text>`,
    '</svg>\n',
  ].join('\n');
}
