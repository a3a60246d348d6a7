import { homedir } from 'node:os';
import { join } from 'node:path';

/** The place that each system has for a user's application data. */
export function defaultDataDir(environment: NodeJS.ProcessEnv): string {
  if (environment.XDG_DATA_HOME) return join(environment.XDG_DATA_HOME, 'leveret');
  if (environment.LOCALAPPDATA) return join(environment.LOCALAPPDATA, 'leveret');
  return join(homedir(), process.platform === 'darwin' ? 'Library/Application Support' : '.local/share', 'leveret');
}
