export interface Sample {
  atMs: number;
  memoryMb: number;
  diskMb: number;
}

const ALLOWED_GROWTH = 1.15;
const ALLOWED_GROWTH_MB = 8;

/** Compares the peaks of the last two thirds of the samples. The first third is the time to warm up. */
export function levelOf(samples: Sample[], measure: 'memoryMb' | 'diskMb') {
  const third = Math.floor(samples.length / 3);
  const peakOf = (part: Sample[]) => Math.round(Math.max(...part.map((sample) => sample[measure])));
  const [earlierMb, laterMb] = [peakOf(samples.slice(third, -third)), peakOf(samples.slice(-third))];
  return { earlierMb, laterMb, isLevel: laterMb <= earlierMb * ALLOWED_GROWTH + ALLOWED_GROWTH_MB };
}
