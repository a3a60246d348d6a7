/** Messages and definitions, in and out. */
import { readFileSync, writeFileSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { exactJson } from '../../base/exact-json.ts';
import type { ImportReport, Message } from '../../management/api-types.ts';
import { attempt } from '../../server/operator-error.ts';
import { fillPath } from '../ctl/api-client.ts';
import { CtlFailure } from '../ctl/failure.ts';
import { writePrivateFile } from '../ctl/private-file.ts';
import { type Action, bodyOf, type Invocation, required } from './action.ts';
import { transformed } from './transformations.ts';

const readInput = async (file = '-'): Promise<Buffer> =>
  file === '-' ? buffer(process.stdin) : attempt(`read ${file}`, () => readFileSync(file));

async function publish({ api, printer, fields }: Invocation): Promise<void> {
  const fromInput = fields.payload === undefined && {
    payload: (await readInput(fields.payload_file)).toString('base64'),
    payload_encoding: 'base64',
  };
  const path = fillPath('/exchanges/:vhost/:exchange/publish', {
    ...fields,
    exchange: fields.exchange || 'amq.default',
  });
  const { routed } = await api.post<{ routed: boolean }>(path, { body: { ...bodyOf(fields), ...fromInput } });
  printer.note(routed ? 'Message published' : 'Message published but NOT routed');
}

async function get({ api, printer, fields }: Invocation): Promise<void> {
  const file = fields.payload_file;
  if (file && fields.count !== '1') throw new CtlFailure('usage', 'Cannot get multiple messages using payload_file');
  // Before the message is taken, which a file that cannot be written would lose.
  if (file) attempt(`write ${file}`, () => writeFileSync(file, '', { flag: 'a' }));
  const body = { ...fields, ackmode: fields.ack_mode ?? fields.ackmode };
  const messages = await api.post<Message[]>(fillPath('/queues/:vhost/:queue/get', fields), { body });
  const [first] = messages;
  if (file && first) {
    const payload = Buffer.from(first.payload, first.payload_encoding === 'base64' ? 'base64' : 'utf8');
    attempt(`write ${file}`, () => writeFileSync(file, payload));
  }
  const shown = file ? ['payload_bytes'] : ['payload', 'payload_bytes', 'payload_encoding', 'properties'];
  printer.list(messages, ['routing_key', 'exchange', 'message_count', ...shown, 'redelivered']);
}

function definitionActions(suffix: string, isOfVhost: (given: Invocation) => boolean): Record<string, Action> {
  const pathOf = (given: Invocation): string =>
    fillPath(isOfVhost(given) ? '/definitions/:vhost' : '/definitions', given.fields);
  const fileOf = ({ fields, words }: Invocation): string | undefined =>
    fields.stdin || fields.stdout ? '-' : (fields.file ?? words[0]);
  return {
    [`export${suffix}`]: {
      optional: { file: undefined, stdout: undefined, transformations: undefined },
      letters: { transformations: 't' },
      takesWords: true,
      async run(given) {
        const definitions = transformed(await given.api.get(pathOf(given)), given.fields.transformations);
        const [file = '-', json] = [fileOf(given), `${exactJson(definitions, 2)}\n`];
        if (file === '-') return void process.stdout.write(json);
        attempt(`write ${file}`, () => writePrivateFile(file, json));
        given.printer.note(`Exported definitions to "${file}"`);
      },
    },
    [`import${suffix}`]: {
      optional: { file: undefined, stdin: undefined },
      takesWords: true,
      async run(given) {
        const file = fileOf(given) ?? required(given.fields, 'file');
        const { skipped } = await given.api.post<ImportReport>(`${pathOf(given)}?report=true`, {
          body: await readInput(file),
        });
        given.printer.note(`Imported definitions from "${file}"`);
        for (const { kind, name, reason } of skipped) given.printer.note(`Skipped ${kind} '${name}': ${reason}`);
      },
    },
  };
}

const PUBLISHING = {
  exchange: '',
  properties: '{}',
  payload: undefined,
  payload_encoding: undefined,
  payload_file: undefined,
};
const GETTING = { count: '1', encoding: 'auto', payload_file: undefined };

export const TRANSFER_ACTIONS: Readonly<Record<string, Action>> = {
  publish: { required: ['routing_key'], optional: PUBLISHING, run: publish },
  'publish message': {
    optional: { ...PUBLISHING, routing_key: '' },
    letters: { routing_key: 'k', exchange: 'e', payload: 'm', payload_file: 'f', properties: 'p' },
    run: publish,
  },
  // The first syntax puts a message back unless told otherwise, and the second takes it.
  get: { required: ['queue'], optional: { ...GETTING, ackmode: 'ack_requeue_true' }, run: get },
  'get messages': {
    required: ['queue'],
    optional: { ...GETTING, ack_mode: 'ack_requeue_false' },
    letters: { queue: 'q', count: 'c', ack_mode: 'a' },
    run: get,
  },
  ...definitionActions('', ({ vhost }) => vhost !== undefined),
  ...definitionActions(' definitions', () => false),
  ...definitionActions(' vhost_definitions', () => true),
};
