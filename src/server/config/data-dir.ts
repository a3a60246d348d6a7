import { openSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

/** The one that LEVERET_DATA_DIR names, or the place that each system has for a user's application data. */
export function defaultDataDir(environment: NodeJS.ProcessEnv): string {
  if (environment.LEVERET_DATA_DIR) return environment.LEVERET_DATA_DIR;
  if (environment.XDG_DATA_HOME) return join(environment.XDG_DATA_HOME, 'leveret');
  if (environment.LOCALAPPDATA) return join(environment.LOCALAPPDATA, 'leveret');
  return join(homedir(), process.platform === 'darwin' ? 'Library/Application Support' : '.local/share', 'leveret');
}

/** The system cuts a longer socket path short without a word. */
const MAX_SOCKET_PATH_BYTES = 100;

/** Where the broker listens for leveretctl. The path holds for this process only. */
export function controlSocketPath(dataDir: string): string {
  const path = resolve(dataDir, 'control.sock');
  if (Buffer.byteLength(path) <= MAX_SOCKET_PATH_BYTES) return path;
  // Linux names any open folder in a few bytes. Elsewhere this path does not exist, and the caller says so.
  return `/proc/self/fd/${openSync(dataDir, 'r')}/control.sock`;
}
