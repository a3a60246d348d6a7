export class Histogram {
  /** Each counts all observations up to its bound, as in Prometheus. */
  readonly buckets: { readonly bound: number; count: number }[];
  count = 0;
  sum = 0;

  constructor(bounds: readonly number[]) {
    this.buckets = [...bounds, Infinity].map((bound) => ({ bound, count: 0 }));
  }

  observe(value: number): void {
    this.count++;
    this.sum += value;
    for (const bucket of this.buckets) if (value <= bucket.bound) bucket.count++;
  }
}
