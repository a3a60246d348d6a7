import type { Scenario } from '../scenario.ts';
import { BACKLOGS } from './backlog.ts';
import { CAPACITY } from './capacity.ts';
import { CLIFFS } from './cliffs.ts';
import { CORE } from './core.ts';
import { DELAYS } from './delays.ts';
import { DISK_SPACE } from './disk-space.ts';
import { ORDER_BY_KEY } from './groups.ts';
import { OPERATION } from './operation.ts';
import { PROTOCOLS } from './protocols.ts';
import { SCALE } from './scale.ts';
import { STREAMS } from './streams.ts';
import { TURNS } from './turns.ts';

const GROUPS = new Map([
  ['core', CORE],
  ['cliffs', CLIFFS],
  ['scale', SCALE],
  ['backlog', BACKLOGS],
  ['capacity', CAPACITY],
  ['turns', TURNS],
  ['delays', DELAYS],
  ['groups', ORDER_BY_KEY],
  ['streams', STREAMS],
  ['disk-space', DISK_SPACE],
  ['operation', OPERATION],
  ['protocols', PROTOCOLS],
]);
const ALL = [...GROUPS.values()].flat();

function select(word: string, scale: number): Scenario[] {
  const [name = '', sizeText] = word.split(':');
  const found = name === 'all' ? ALL : (GROUPS.get(name) ?? ALL.filter((scenario) => scenario.name === name));
  if (found.length === 0) throw new Error(`no scenario or group is called "${name}"; --list names them`);
  if (sizeText === undefined) {
    return found.map((scenario) => ({ ...scenario, size: scenario.size && Math.ceil(scenario.size * scale) }));
  }
  if (found.some((scenario) => scenario.size === undefined)) throw new Error(`${name} takes no size`);
  const size = Number(sizeText);
  if (!Number.isSafeInteger(size) || size < 1) throw new Error(`the size in "${word}" is not a whole number above 0`);
  return found.map((scenario) => ({ ...scenario, size }));
}

/** Reads a list such as `core,long-queue:1000000`. `scale` multiplies the sizes that it does not give. */
export function selectScenarios(list: string, scale: number): Scenario[] {
  return list.split(',').flatMap((word) => select(word.trim().toLowerCase(), scale));
}

export function describeScenarios(): string {
  const describe = ({ name, about, size, queueType }: Scenario): string =>
    `  ${(size ? `${name}:${size}` : name).padEnd(26)}${about}${queueType ? ` (${queueType} queues)` : ''}`;
  return [...GROUPS].flatMap(([group, scenarios]) => [group, ...scenarios.map(describe)]).join('\n');
}
