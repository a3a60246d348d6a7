import { z } from 'zod';
import { exportAll, exportContents, exportOne } from '../../../definitions/export.ts';
import { readDefinitionsPaced } from '../../../definitions/file.ts';
import { importDefinitions } from '../../../definitions/import.ts';
import { atOwner } from '../../api/peers.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, route, scatterGather } from '../../api/route.ts';
import type { ImportReport } from '../../api-types.ts';
import { importReport } from './schemas.ts';

const role = 'administrator';
const definitions = z.looseObject({}).describe("A definitions file in RabbitMQ's format");

async function upload(
  { broker, control, body }: RequestContext<unknown, object>,
  vhost?: string,
): Promise<ImportReport | undefined> {
  const report = await importDefinitions(broker, await readDefinitionsPaced(body), {
    atOwner: (...args) => atOwner(control, ...args),
    vhost,
  });
  return report.skipped.length > 0 ? report : undefined;
}

const IMPORT = { role, carries: 'file', body: definitions, answer: importReport } as const;

export const DEFINITION_ROUTES: readonly ApiRoute[] = [
  scatterGather('GET /definitions', {
    summary: 'Export everything but the messages',
    role,
    answer: definitions,
    share: ({ vhosts }) => exportContents(vhosts, true),
    merge: (shares, { broker }) => exportAll(broker, shares),
  }),
  route('GET /definitions/:vhost', {
    summary: "Export a vhost's topology, policies and limits",
    role,
    runsOn: 'owner',
    answer: definitions,
    handle: ({ broker, vhost }) => exportOne(broker, vhost),
  }),
  route('POST /definitions', {
    ...IMPORT,
    summary: 'Import definitions. The answer is 204 unless something was skipped',
    handle: (context) => upload(context),
  }),
  route('POST /definitions/:vhost', {
    ...IMPORT,
    summary: 'Import topology, policies and limits into one vhost',
    handle: (context) => upload(context, context.vhostSpec.name),
  }),
];
