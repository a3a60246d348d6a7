// What Linux says about a broker's process.
import { readFileSync } from 'node:fs';

const MICROSECONDS_PER_TICK = 10_000;

/** User and system time of all threads. */
export function cpuTimeUs(pid: number): number {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  const [user, system] = stat.slice(stat.lastIndexOf(')')).split(' ').slice(12, 14);
  return (Number(user) + Number(system)) * MICROSECONDS_PER_TICK;
}

/** Without the threads that write to the disk and collect garbage, which hold no client up. */
export function mainThreadTimeMs(pid: number): number {
  return Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/schedstat`, 'utf8'), 10) / 1e6;
}

/** Leaves out mapped files, which count as resident but which the kernel takes back at will. */
export function anonymousMemoryMb(pid: number): number {
  return Number(/RssAnon:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}
