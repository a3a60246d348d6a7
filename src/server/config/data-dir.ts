import { existsSync, openSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { OperatorError } from '../operator-error.ts';
import type { Environment } from './conf-file.ts';
import { emptyVariable } from './environment.ts';

/** In the order in which they count. Leveret takes a folder of its own in each, so RabbitMQ's data stays as it is. */
const PARENT_VARIABLES = [
  'RABBITMQ_MNESIA_DIR',
  'RABBITMQ_MNESIA_BASE',
  'LEVERET_VOLUME',
  'XDG_DATA_HOME',
  'LOCALAPPDATA',
];

interface Candidate {
  readonly folder: string;
  readonly variable?: string;
}

/** The last is the place that each system has for a user's application data. */
function candidates(environment: Environment): Candidate[] {
  const named = PARENT_VARIABLES.flatMap((variable) => {
    const parent = environment[variable];
    return parent ? [{ folder: join(parent, 'leveret'), variable }] : [];
  });
  const home = join(homedir(), process.platform === 'darwin' ? 'Library/Application Support' : '.local/share');
  return [...named, { folder: join(home, 'leveret') }];
}

export function defaultDataDir(environment: Environment): string {
  return environment.LEVERET_DATA_DIR || (candidates(environment)[0] as Candidate).folder;
}

/** The folder to use when none was named. A broker in memory or on PostgreSQL gets one only in the Docker image. */
export function implicitDataDir(environment: Environment, keepsData: boolean): string | undefined {
  const { LEVERET_DATA_DIR, LEVERET_VOLUME, RABBITMQ_MNESIA_DIR, RABBITMQ_MNESIA_BASE } = environment;
  // The image's health check needs the socket in that folder.
  if (!keepsData) return LEVERET_VOLUME ? defaultDataDir(environment) : undefined;
  if (LEVERET_DATA_DIR === '' && !(LEVERET_VOLUME || RABBITMQ_MNESIA_DIR || RABBITMQ_MNESIA_BASE)) {
    throw emptyVariable('LEVERET_DATA_DIR');
  }
  checkNoDataIsLeftBehind(environment);
  return defaultDataDir(environment);
}

/** A broker that ran before RabbitMQ's variables counted has its data elsewhere, and must not start empty beside it. */
function checkNoDataIsLeftBehind(environment: Environment): void {
  const all = candidates(environment);
  const isRabbits = ({ variable }: Candidate): boolean => variable?.startsWith('RABBITMQ_') === true;
  const [chosen, ...passedOver] = all.slice(0, all.filter(isRabbits).length + 1);
  const hasData = ({ folder }: Candidate): boolean => existsSync(join(folder, 'data.mdb'));
  const earlier = passedOver.find(hasData);
  if (!chosen || !earlier || hasData(chosen)) return;
  throw new OperatorError(
    `${chosen.variable} puts the data in ${chosen.folder}, but there is data in ${earlier.folder}; ` +
      'move that folder there, or choose one with LEVERET_DATA_DIR',
  );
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
