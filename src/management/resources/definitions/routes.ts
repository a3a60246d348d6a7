import { z } from 'zod';
import { exportAll, exportContents, exportOne } from '../../../definitions/export.ts';
import { readDefinitionsPaced } from '../../../definitions/file.ts';
import { forRabbitMq } from '../../../definitions/for-rabbitmq.ts';
import { importDefinitions } from '../../../definitions/import.ts';
import { type ImportReport, importReport } from '../../../definitions/report.ts';
import { checkUpload } from '../../../definitions/scope.ts';
import { flag } from '../../../model/inputs.ts';
import { atOwner } from '../../api/peers.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, route, scatterGather } from '../../api/route.ts';

const role = 'administrator';
const definitions = z.looseObject({}).describe("A definitions file in RabbitMQ's format");
const importQuery = z.object({
  report: flag.default(false).describe('Answer 200 with what went where'),
  dry_run: flag.default(false).describe('Change nothing, and answer 200 with what would go where'),
});

const exportQuery = z.object({
  for_rabbitmq: flag.default(false).describe('Leave out what RabbitMQ would refuse, and list it under left_out'),
  keep_delays: flag.default(false).describe('Keep delayed exchanges, for a RabbitMQ that has their plugin'),
});

const inForm = (exported: object, query: z.infer<typeof exportQuery>): object =>
  query.for_rabbitmq ? forRabbitMq(exported, query.keep_delays) : exported;

async function upload(
  { broker, control, pacer, userInLog, query, body }: RequestContext<z.infer<typeof importQuery>, object>,
  vhost?: string,
): Promise<ImportReport | undefined> {
  const file = await readDefinitionsPaced(body, pacer);
  checkUpload(file, vhost);
  const report = await importDefinitions(broker, file, {
    atOwner: (...args) => atOwner(control, ...args),
    vhost,
    user: userInLog,
    dryRun: query.dry_run,
  });
  return query.report || query.dry_run || report.skipped.length > 0 ? report : undefined;
}

const EXPORT = { role, bulky: true, query: exportQuery, answer: definitions } as const;
const IMPORT = { role, carries: 'file', query: importQuery, body: definitions, answer: importReport } as const;

const wholeBrokerRoutes = (path: `/${string}`): ApiRoute[] => [
  scatterGather(`GET ${path}`, {
    ...EXPORT,
    summary: 'Export everything but the messages',
    share: ({ vhosts }) => exportContents(vhosts, true),
    merge(shares, context) {
      context.audit('Definitions exported');
      return inForm(exportAll(context.broker, shares), context.query);
    },
  }),
  route(`POST ${path}`, {
    ...IMPORT,
    summary: 'Import definitions. The answer is 204 unless something was skipped or a report is asked for',
    handle: (context) => upload(context),
  }),
];

export const DEFINITION_ROUTES: readonly ApiRoute[] = [
  ...wholeBrokerRoutes('/definitions'),
  ...wholeBrokerRoutes('/all-configuration'),
  route('GET /definitions/:vhost', {
    ...EXPORT,
    summary: "Export a vhost's topology, policies and limits",
    runsOn: 'owner',
    async handle(context) {
      context.audit('Definitions exported');
      return inForm(await exportOne(context.broker, context.vhost), context.query);
    },
  }),
  route('POST /definitions/:vhost', {
    ...IMPORT,
    summary: 'Import topology, policies and limits into one vhost',
    handle: (context) => upload(context, context.vhostSpec.name),
  }),
];
