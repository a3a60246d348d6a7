export interface Sample {
  readonly atMs: number;
  /** At most 31 figures. Zeros at the end may be left out. */
  readonly values: readonly number[];
}

export interface Series {
  /** Newest first, and only where a figure changed: an idle queue costs one sample, an unused one none. */
  readonly samples: readonly Sample[];
  /** Nothing is known of earlier times. */
  readonly knownFromMs: number;
}

/**
 * A series in a third of the memory, which matters with 100,000 queues. After `knownFromMs` each sample has its time,
 * a mask of the figures that are not zero, and those figures.
 */
export type PackedSeries = number[];

export function packSeries({ samples, knownFromMs }: Series): PackedSeries {
  const numbers = samples.flatMap(({ atMs, values }) => [
    atMs,
    values.reduce((mask, value, index) => (value === 0 ? mask : mask | (1 << index)), 0),
    ...values.filter((value) => value !== 0),
  ]);
  // Unlike a spread, `concat` leaves no spare room.
  return [knownFromMs].concat(numbers);
}

export function unpackSeries(packed: PackedSeries): Series {
  const samples: Sample[] = [];
  for (let at = 1; at < packed.length; ) {
    const [atMs, values] = [packed[at++] as number, [] as number[]];
    for (let mask = packed[at++] as number; mask !== 0; mask >>>= 1)
      values.push(mask & 1 ? (packed[at++] as number) : 0);
    samples.push({ atMs, values });
  }
  return { samples, knownFromMs: packed[0] as number };
}
