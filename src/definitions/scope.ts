/** Whether a file is meant for where it is sent: the whole broker, or one vhost. */
import { InvalidInput } from '../base/input.ts';
import { type DefinitionsFile, SECTIONS } from './file.ts';
import type { Skipped } from './report.ts';

const BROKER_SECTIONS = ['users', 'vhosts', 'permissions', 'topic_permissions', 'global_parameters'] as const;
const VHOST_SECTIONS = ['parameters', 'policies', 'exchanges', 'queues', 'bindings'] as const;

const vhostEntriesOf = (file: DefinitionsFile): { vhost?: string | undefined }[] =>
  VHOST_SECTIONS.flatMap<{ vhost?: string | undefined }>((section) => file[section]);

const wrongScope = (origin: string): Error =>
  new InvalidInput(
    `this is the export of ${origin}; import it into a vhost, with POST /api/definitions/VHOST or import_definitions -p VHOST`,
  );

/** The entries of a vhost's export name no vhost, so in a broker-wide import they would all go to the default one. */
export function checkFitsBroker({ exportedVhost }: DefinitionsFile, defaultVhost: string): void {
  if (exportedVhost?.name !== undefined && exportedVhost.name !== defaultVhost) {
    throw wrongScope(`vhost '${exportedVhost.name}'`);
  }
}

/** For a file sent to the API. A start is more lenient: its file may be generated and empty, and it cannot name a vhost. */
export function checkUpload(file: DefinitionsFile, vhost: string | undefined): void {
  const { exportedVhost } = file;
  if (exportedVhost && vhost !== undefined) return;
  if (exportedVhost && exportedVhost.name === undefined) throw wrongScope('one vhost');
  if (SECTIONS.every((section) => file[section].length === 0)) {
    throw new InvalidInput('the file has nothing to import: it has no entry in any section');
  }
}

/** Leaves out what belongs to no vhost. Refuses a file that would merge several vhosts, or has nothing for one. */
export function narrowToVhost(file: DefinitionsFile, vhost: string): { file: DefinitionsFile; skipped: Skipped[] } {
  const entries = vhostEntriesOf(file);
  const named = [...new Set(entries.flatMap((entry) => entry.vhost ?? []))];
  const present = BROKER_SECTIONS.filter((section) => file[section].length > 0);
  const advice = 'import it into the whole broker';
  if (named.length > 1) {
    const cause = `the file holds ${named.length} vhosts, such as '${named[0]}' and '${named[1]}'`;
    throw new InvalidInput(`${cause}, which would be merged in vhost '${vhost}'; ${advice}`);
  }
  if (entries.length === 0 && present.length > 0) {
    throw new InvalidInput(`the file has nothing for one vhost, only ${present.join(', ')}; ${advice}`);
  }
  const reason = 'an import into one vhost takes only its topology, policies and limits';
  return {
    file: { ...file, ...Object.fromEntries(present.map((section) => [section, []])) },
    skipped: present.map((name) => ({ kind: 'section', name, reason })),
  };
}
