const MiB = 1024 * 1024;

/** V8's young generation is three semi-spaces, each of at most this size unless a flag says otherwise. */
const SEMI_SPACE_BYTES = (Number.parseInt(process.versions.v8, 10) >= 13 ? 64 : 16) * MiB;

/** The last value of a size flag of V8's. The command line beats NODE_OPTIONS. */
function flagBytes(name: string): number | undefined {
  const flags = [process.env.NODE_OPTIONS, ...process.execArgv].join(' ').replaceAll('_', '-');
  const mebibytes = [...flags.matchAll(new RegExp(`--${name}="?(\\d+)`, 'g'))].at(-1)?.[1];
  return Number(mebibytes) * MiB || undefined;
}

const OLD_SPACE_FLAG_BYTES = flagBytes('max-old-space-size');
const SEMI_SPACE_FLAG_BYTES = flagBytes('max-semi-space-size');

/**
 * The size at which V8 ends the process. The limit that V8 reports also counts the young generation, where nothing can
 * stay, and whose size differs between versions of Node.
 */
export function oldGenerationLimitBytes(heapLimitBytes: number): number {
  if (OLD_SPACE_FLAG_BYTES) return Math.min(OLD_SPACE_FLAG_BYTES, heapLimitBytes);
  if (SEMI_SPACE_FLAG_BYTES) return heapLimitBytes - 3 * SEMI_SPACE_FLAG_BYTES;
  // With little memory, V8 shrinks both generations, and the young one stays well below a third of the heap.
  return heapLimitBytes - Math.min(3 * SEMI_SPACE_BYTES, heapLimitBytes / 3);
}
