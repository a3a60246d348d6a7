import { readFileSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { exactJson } from '../../base/exact-json.ts';
import type { ImportReport } from '../../management/api-types.ts';
import { attempt } from '../../server/operator-error.ts';
import { jsonOf } from './api-client.ts';
import type { CtlCommand } from './command.ts';
import { CtlFailure } from './failure.ts';
import { writePrivateFile } from './private-file.ts';

export const DEFINITION_COMMANDS: readonly CtlCommand[] = [
  {
    usage: 'export_definitions <file>',
    help: 'Write users, vhosts, policies and topology to a file, or to standard output with -',
    async run({ api, out }, file) {
      const json = `${exactJson(await api.get('/definitions'), 2)}\n`;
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
    help: 'Add the definitions in a file, or on standard input',
    async run({ api, out }, file = '-') {
      const source = file === '-' ? 'standard input' : `a file at "${file}"`;
      out.banner(`Importing definitions in JSON from ${source} ...`);
      const body = file === '-' ? await buffer(process.stdin) : attempt(`read ${file}`, () => readFileSync(file));
      if (body.toString().trim() === '') throw new CtlFailure('refused', `${source} is empty`);
      const answer = await api.send('POST', '/definitions', { body });
      const report: ImportReport = answer.body === '' ? { skipped: [] } : jsonOf(answer);
      out.result(
        report.skipped.map(({ kind, name, reason }) => `Skipped ${kind} '${name}': ${reason}`),
        report,
      );
    },
  },
];
