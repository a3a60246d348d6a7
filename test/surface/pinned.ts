// What users can rely on is listed in pinned/*.txt: a heading, and indented below it its names. The files are edited
// by hand. A name is taken out only where users gain by it, with the upgrade step in CHANGELOG.md.
import { readFileSync } from 'node:fs';
import { expect } from 'vitest';

export type Surface = [heading: string, names: readonly string[]][];

const entriesOf = (surface: Surface) =>
  new Set(surface.flatMap(([heading, names]) => [heading, ...names.map((name) => `${heading}: ${name}`)]));

function read(file: string): Surface {
  const text = readFileSync(new URL(`pinned/${file}`, import.meta.url), 'utf8');
  return text.split(/\n(?=\S)/).map((block) => {
    const [heading, ...lines] = block.split('\n');
    return [heading.trim(), lines.join(' ').match(/\S+/g) ?? []];
  });
}

export function expectPinned(file: string, surface: Surface): void {
  const [pinned, actual] = [entriesOf(read(file)), entriesOf(surface)];
  const gone = [...pinned].filter((entry) => !actual.has(entry));
  const added = [...actual].filter((entry) => !pinned.has(entry));
  expect.soft(gone, 'Users rely on these, so removing one needs an upgrade step in CHANGELOG.md').toEqual([]);
  expect.soft(added, `If these are meant to be public, add them to test/surface/pinned/${file}`).toEqual([]);
}

/** The words that a parser takes, as `name=word`. It names them when it refuses another. */
export function choicesOf(name: string, parse: (text: string) => unknown): string[] {
  try {
    parse('?');
    return [];
  } catch (error) {
    const words = /one of (.*?)(?:, found .*)?$/.exec((error as Error).message)?.[1].split(', ') ?? [];
    return words.map((word) => `${name}=${word}`);
  }
}
