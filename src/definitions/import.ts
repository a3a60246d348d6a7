/**
 * An import checks the whole file before it changes anything. It adds and updates, and never deletes. One commit then
 * stores all of it, so a crash leaves either nothing or what `PendingImports` finishes.
 */
import { InvalidInput } from '../base/input.ts';
import type { Broker } from '../broker/broker.ts';
import type { AdministrativeEvent } from '../broker/events.ts';
import { newImportId, type Refusals } from '../broker/vhost/pending-imports.ts';
import type { JsonValue } from '../codec/field-values.ts';
import { VhostNotServed, WriteConflict } from '../model/errors.ts';
import { userChanges, userEvents } from './conversions.ts';
import { type CheckedContents, checkContents, type VhostContents } from './dry-run.ts';
import type { DefinitionsFile } from './file.ts';
import { ImportPlan } from './plan.ts';
import type { ImportReport } from './report.ts';
import { checkFitsBroker, narrowToVhost } from './scope.ts';

/** What an import asks of the node that owns a vhost. */
export type ImportQuestion =
  | { readonly kind: 'check-import'; readonly contents: VhostContents }
  | { readonly kind: 'finish-import'; readonly vhost: string; readonly importId: string };

export interface ImportOptions {
  /** Runs `here` if this node owns the vhost, and otherwise puts the question to the node that does. */
  atOwner<Result>(vhost: string, question: ImportQuestion, here: () => Promise<Result>): Promise<Result>;
  /** Puts everything into this vhost, and leaves out what belongs to none. */
  readonly vhost?: string | undefined;
  /** Who imports, for the log. Without it, the broker does at its start. */
  readonly user?: string;
  /** Checks and reports, and changes nothing. */
  readonly dryRun?: boolean;
}

const MAX_LOGGED_NAMES = 100;

/** Resolves when all is on disk. For an invalid file it throws an InvalidInput that names the entry. */
export async function importDefinitions(
  broker: Broker,
  given: DefinitionsFile,
  options: ImportOptions,
): Promise<ImportReport> {
  const { settings, log } = broker.context;
  const { vhost, user = '(start-up)' } = options;
  if (vhost === undefined) checkFitsBroker(given, settings.defaultVhost);
  const { file, skipped } = vhost === undefined ? { file: given, skipped: [] } : narrowToVhost(given, vhost);
  const plan = new ImportPlan(broker, file, vhost);
  const checked = await checkVhosts(broker, plan, options);

  const imported = {
    users: file.users.length,
    vhosts: file.vhosts.length,
    vhost_limits: [...plan.vhosts.values()].filter(({ limits }) => limits).length,
    permissions: plan.permissions.length,
    topic_permissions: plan.topicPermissions.length,
    global_parameters: plan.globalParameters.length,
  };
  const vhosts = checked.map(({ report }) => report);
  const allSkipped = [...file.skipped, ...skipped, ...plan.skipped, ...checked.flatMap((contents) => contents.skipped)];
  const report = { imported, vhosts, skipped: allSkipped };
  if (options.dryRun) return report;

  const userNames = file.users.slice(0, MAX_LOGGED_NAMES).map(({ name }) => name);
  const fields = { user, imported, userNames, vhosts: vhosts.slice(0, MAX_LOGGED_NAMES) };
  try {
    const importId = newImportId();
    const events = eventsOf(broker, file, plan);
    await changeAfterOthers(broker, () => writeMetadata(broker, file, plan, importId, checked));
    for (const event of events) broker.context.events.announce('', { ...event, user });
    await finishVhosts(broker, importId, checked, options);
  } catch (error) {
    log.warn({ ...fields, cause: (error as Error).message }, 'An import was accepted and is not finished');
    throw error;
  }
  for (const entry of allSkipped) log.warn({ skipped: entry }, 'A definition was skipped');
  log.info({ ...fields, skippedCount: allSkipped.length }, 'Definitions imported');
  return report;
}

async function checkVhosts(broker: Broker, plan: ImportPlan, { atOwner }: ImportOptions): Promise<CheckedContents[]> {
  const checked: CheckedContents[] = [];
  for (const [vhost, sections] of plan.contents) {
    const [current, changes] = [broker.vhosts.spec(vhost), plan.vhosts.get(vhost)];
    const { defaultQueueType = broker.context.settings.defaultQueueType } = { ...current, ...changes };
    // A limit can be set below the number of queues, so one that comes with the file does not bind the file's queues.
    const maxQueues = changes?.limits ? -1 : (current?.limits['max-queues'] ?? -1);
    const contents = { ...sections, vhost, defaultQueueType, maxQueues };
    const here = (): Promise<CheckedContents> => checkContents(broker, contents);
    checked.push(await (current ? atOwner(vhost, { kind: 'check-import', contents }, here) : here()));
  }
  return checked;
}

function eventsOf(broker: Broker, file: DefinitionsFile, plan: ImportPlan): AdministrativeEvent[] {
  const { users, vhosts } = broker;
  const newVhosts = [...plan.vhosts.keys()].filter((name) => !vhosts.spec(name));
  return [
    ...newVhosts.map((name) => ({ type: 'vhost.created', facts: { name } }) as const),
    ...file.users.flatMap(({ name, ...given }) =>
      userEvents(name, users.get(name), userChanges(given, users.get(name), broker)),
    ),
    ...plan.permissions.map((facts) => ({ type: 'permission.created', facts }) as const),
    ...plan.topicPermissions.map((facts) => ({ type: 'topic.permission.created', facts }) as const),
  ];
}

/** Writes everything in one turn, and so in one commit. */
async function writeMetadata(
  broker: Broker,
  file: DefinitionsFile,
  plan: ImportPlan,
  importId: string,
  checked: readonly CheckedContents[],
): Promise<void> {
  const { users, vhosts, permissions, globalParameters } = broker;
  // Another request may have deleted a vhost while the file was checked.
  const grants = [...plan.permissions, ...plan.topicPermissions];
  const gone = [...plan.contents.keys(), ...grants.map(({ vhost }) => vhost)].find(
    (name) => !plan.vhosts.has(name) && !vhosts.spec(name),
  );
  if (gone !== undefined) throw new InvalidInput(`vhost '${gone}' was deleted meanwhile, so nothing is imported`);

  const arrivals = [...plan.vhosts].map(([name, changes]) => vhosts.put(name, changes));
  for (const { name, limits, ...given } of file.users) {
    // A default user that a file defines is there on purpose.
    const unconfined = users.get(name)?.isLocalOnly && { isLocalOnly: undefined };
    users.put(name, { ...userChanges(given, users.get(name), broker), ...(limits && { limits }), ...unconfined });
  }
  for (const grant of plan.permissions) permissions.set(grant);
  for (const grant of plan.topicPermissions) permissions.setForTopic(grant);
  for (const { name, value } of plan.globalParameters)
    globalParameters.set([name], { name, value: value as JsonValue });
  for (const { report, declarations } of checked) vhosts.pendingImports.add(importId, report.name, declarations);
  await Promise.all([...arrivals, broker.saved()]);
}

/** Repeats a change that another node's has overruled. Nodes that start together all import the same file. */
async function changeAfterOthers(broker: Broker, write: () => Promise<void>): Promise<void> {
  try {
    await broker.change(write);
  } catch (error) {
    if (!(error instanceof WriteConflict)) throw error;
    await changeAfterOthers(broker, write);
  }
}

/** A vhost that fails does not keep the others from finishing. */
async function finishVhosts(
  broker: Broker,
  importId: string,
  checked: readonly CheckedContents[],
  { atOwner }: ImportOptions,
): Promise<void> {
  const failures: unknown[] = [];
  for (const vhost of checked.map(({ report }) => report.name)) {
    const here = (): Promise<Refusals | undefined> => finishImport(broker, vhost, importId);
    try {
      const refusals = await atOwner(vhost, { kind: 'finish-import', vhost, importId }, here);
      if (!refusals) continue;
      const outcome = `the file is imported except for ${refusals.count} entries of vhost '${vhost}'`;
      failures.push(new InvalidInput(`${outcome}: ${refusals.firstCause}`));
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) throw failures[0];
}

export async function finishImport({ vhosts }: Broker, name: string, importId: string): Promise<Refusals | undefined> {
  const vhost = await vhosts.whenReady(name);
  if (!vhost) throw new VhostNotServed(name);
  return vhosts.pendingImports.finish(vhost, importId);
}
