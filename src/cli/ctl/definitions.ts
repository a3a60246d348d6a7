import { readFileSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { exactJson } from '../../base/exact-json.ts';
import type { RabbitMqNotes } from '../../definitions/for-rabbitmq.ts';
import type { ImportReport } from '../../management/api-types.ts';
import { oneOf } from '../../server/config/values.ts';
import { attempt } from '../../server/operator-error.ts';
import { describeImport } from '../describe-import.ts';
import { printable } from '../printable.ts';
import { path } from './api-client.ts';
import { type Context, type CtlCommand, noVhost, parseOption } from './command.ts';
import { CtlFailure } from './failure.ts';
import { writePrivateFile } from './private-file.ts';

const pathOf = ({ vhost, namesVhost }: Context): string => (namesVhost ? path`/definitions/${vhost}` : '/definitions');

const FORMAT_OPTION = { '--format <format>': 'json, the only one' };

const checkFormat = ({ option }: Context): string =>
  parseOption('format', option('format') ?? 'json', oneOf({ json: 'json' }));

export const DEFINITION_COMMANDS: readonly CtlCommand[] = [
  {
    usage: 'export_definitions <file>',
    help: 'Write users, vhosts, policies and topology to a file, or to standard output with -\nWith -p, only that vhost',
    options: {
      ...FORMAT_OPTION,
      '--for-rabbitmq': 'Leave out what RabbitMQ would refuse, and say what that is',
      '--keep-delays': 'With --for-rabbitmq, keep delayed exchanges, for a RabbitMQ that has their plugin',
    },
    async run(context, file) {
      checkFormat(context);
      const { api, out, vhost } = context;
      const form = `?for_rabbitmq=${context.option('for-rabbitmq') ?? false}&keep_delays=${context.option('keep-delays') ?? false}`;
      const exported = await api.get<Partial<RabbitMqNotes>>(pathOf(context) + form, { refusals: noVhost(vhost) });
      const json = `${exactJson(exported, 2)}\n`;
      const notes = [
        ...(exported.left_out ?? []).map((entry) => `Left out of ${entry}`),
        ...(exported.needs_plugins ?? []).map((plugin) => `RabbitMQ needs the plugin ${plugin}`),
      ];
      // Standard output may be the file.
      for (const note of notes) process.stderr.write(`${printable(note)}\n`);
      if (file === '-') {
        process.stdout.write(json);
        return;
      }
      out.banner(`Exporting definitions in JSON to a file at "${file}" ...`);
      // The file holds password hashes.
      attempt(`write ${file}`, () => writePrivateFile(file, json));
    },
  },
  {
    usage: 'import_definitions [file]',
    help: 'Add the definitions in a file, or on standard input\nWith -p, all go into that vhost',
    options: {
      ...FORMAT_OPTION,
      '--skip-if-unchanged': 'No effect: an import changes only what differs',
      '--dry-run': 'Change nothing, and say what would be imported, skipped or refused',
    },
    async run(context, file = '-') {
      checkFormat(context);
      const { api, out, vhost } = context;
      const source = file === '-' ? 'standard input' : `a file at "${file}"`;
      const isDryRun = context.option('dry-run') !== undefined;
      out.banner(`${isDryRun ? 'Checking' : 'Importing'} definitions in JSON from ${source} ...`);
      const body = file === '-' ? await buffer(process.stdin) : attempt(`read ${file}`, () => readFileSync(file));
      if (body.toString().trim() === '') throw new CtlFailure('refused', `${source} is empty`);
      const target = `${pathOf(context)}?${isDryRun ? 'dry_run' : 'report'}=true`;
      const report = await api.post<ImportReport>(target, { body, refusals: noVhost(vhost) });
      out.result(describeImport(report, isDryRun), report);
    },
  },
  {
    usage: 'import_from <url>',
    help:
      "Import a running RabbitMQ's definitions, move its queues' messages and copy its streams\n" +
      'The URL is that of its management port. The login is in it, or in RABBITMQ_USERNAME and RABBITMQ_PASSWORD\n' +
      'With -p, only that vhost',
    options: {
      '--dry-run': 'Change nothing, and say what would move, what behaves differently here and what cannot move',
      '--follow': 'Go on moving what arrives, until interrupted',
      '--amqp-port <port>': "RabbitMQ's AMQP port, where it is not the one that its listeners show",
      '--amqp-tls': 'Speak TLS on that port',
    },
    run: async (context, url) => (await import('./import-from/import-from.ts')).importFrom(context, url),
  },
];
