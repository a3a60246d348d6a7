import { readFileSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { exactJson } from '../../base/exact-json.ts';
import type { ImportReport } from '../../management/api-types.ts';
import { attempt } from '../../server/operator-error.ts';
import { path } from './api-client.ts';
import { type Context, type CtlCommand, noVhost } from './command.ts';
import { CtlFailure } from './failure.ts';
import { writePrivateFile } from './private-file.ts';

const pathOf = ({ vhost, namesVhost }: Context): string => (namesVhost ? path`/definitions/${vhost}` : '/definitions');

function describeImport({ imported, vhosts, skipped }: ImportReport): string[] {
  const brokerWide = Object.entries(imported).flatMap(([section, count]) => (count > 0 ? `${section} ${count}` : []));
  const lines = [
    ...skipped.map(({ kind, name, reason }) => `Skipped ${kind} '${name}': ${reason}`),
    ...(brokerWide.length > 0 ? [`Imported into the broker: ${brokerWide.join(', ')}`] : []),
    ...vhosts.map(({ name, ...sections }) => {
      const counts = Object.entries(sections).map(
        ([section, { written, unchanged }]) =>
          `${section} ${written}${unchanged > 0 ? ` (${unchanged} unchanged)` : ''}`,
      );
      return `Imported into vhost '${name}': ${counts.join(', ')}`;
    }),
  ];
  return lines.length > 0 ? lines : ['The file has no entries'];
}

export const DEFINITION_COMMANDS: readonly CtlCommand[] = [
  {
    usage: 'export_definitions <file>',
    help: 'Write users, vhosts, policies and topology to a file, or to standard output with -\nWith -p, only that vhost',
    async run(context, file) {
      const { api, out, vhost } = context;
      const json = `${exactJson(await api.get(pathOf(context), { refusals: noVhost(vhost) }), 2)}\n`;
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
    async run(context, file = '-') {
      const { api, out, vhost } = context;
      const source = file === '-' ? 'standard input' : `a file at "${file}"`;
      out.banner(`Importing definitions in JSON from ${source} ...`);
      const body = file === '-' ? await buffer(process.stdin) : attempt(`read ${file}`, () => readFileSync(file));
      if (body.toString().trim() === '') throw new CtlFailure('refused', `${source} is empty`);
      const report = await api.post<ImportReport>(`${pathOf(context)}?report=true`, { body, refusals: noVhost(vhost) });
      out.result(describeImport(report), report);
    },
  },
];
