import type { Queue, StreamPlace, Truncation } from '../../management/api-types.ts';
import { path } from './api-client.ts';
import { type Context, type CtlCommand, noObject, noVhost } from './command.ts';
import { CtlFailure } from './failure.ts';
import { listing } from './listing.ts';
import { messageCount } from './output.ts';

export const POSITIONS = 'an offset, first, last, next, a time such as 2026-05-01T12:00:00Z, or an age such as 7D';

const PLACE_OPTIONS = {
  '--group <name>': 'The place of this group',
  '--consumer <tag>': 'The place of this consumer tag',
};

function chosenPlace({ vhost, option }: Context, stream: string): { label: string; url: string; missing: string } {
  const [kind, ...others] = ['group', 'consumer'].filter((each) => option(each));
  if (!kind || others.length > 0) throw new CtlFailure('usage', 'give either --group or --consumer');
  const name = option(kind) as string;
  const label = `${kind} '${name}' of stream '${stream}'`;
  const url = path`/stream-places/${vhost}/${stream}/${kind}/${name}`;
  return { label, url, missing: `There is no place for ${label} in vhost '${vhost}'` };
}

export const STREAM_COMMANDS: readonly CtlCommand[] = [
  listing<Queue>({
    usage: 'list_streams',
    help: "List a vhost's streams with the range that each holds",
    banner: ({ vhost }) => `Listing streams for vhost ${vhost} ...`,
    fetch: async ({ api, vhost }) =>
      (await api.get<Queue[]>(path`/queues/${vhost}`, { refusals: noVhost(vhost) })).filter(({ stream }) => stream),
    shown: ['name', 'messages', 'first_offset', 'next_offset', 'stored_bytes', 'consumers'],
    offered: ['arguments', 'policy'],
    derived: {
      first_offset: ({ stream }) => stream?.first_offset,
      next_offset: ({ stream }) => stream?.next_offset,
      stored_bytes: ({ stream }) => stream?.stored_bytes,
      first_stored_at: ({ stream }) => stream?.first_stored_at,
      last_stored_at: ({ stream }) => stream?.last_stored_at,
      messages_missed: ({ stream }) => stream?.messages_missed,
    },
  }),
  {
    usage: 'truncate_stream <stream> <before>',
    help: `Drop a stream's messages before ${POSITIONS}`,
    async run({ api, out, vhost }, stream, before) {
      out.banner(`Truncating stream '${stream}' in vhost '${vhost}' ...`);
      const request = { body: { before }, refusals: noObject('stream', stream, vhost) };
      const result = await api.post<Truncation>(path`/queues/${vhost}/${stream}/truncate`, request);
      out.result(
        `Dropped ${messageCount(result.dropped)}; the stream now starts at offset ${result.first_offset}`,
        result,
      );
    },
  },
  listing<StreamPlace>({
    usage: 'list_stream_places',
    help: "List the stored places of a vhost's stream readers, with their lag",
    options: { '--stream <stream>': 'Only those of this stream' },
    banner: ({ vhost }) => `Listing stream places for vhost ${vhost} ...`,
    fetch({ api, vhost, option }) {
      const stream = option('stream');
      if (stream === undefined) return api.get(path`/stream-places/${vhost}`, { refusals: noVhost(vhost) });
      return api.get(path`/stream-places/${vhost}/${stream}`, { refusals: noObject('stream', stream, vhost) });
    },
    shown: ['stream', 'kind', 'name', 'offset', 'lag', 'consumers'],
    offered: ['messages_missed'],
  }),
  {
    usage: 'set_stream_place <stream> <to>',
    help: `Move a stored place to ${POSITIONS}`,
    options: { ...PLACE_OPTIONS, '--create': 'Create the place if it does not exist' },
    async run(context, stream, to) {
      const { api, out, vhost, option } = context;
      const { label, url, missing } = chosenPlace(context, stream);
      out.banner(`Moving the place of ${label} ...`);
      const request = option('create')
        ? { refusals: noObject('stream', stream, vhost) }
        : { refusals: { 404: missing }, headers: { 'If-Match': '*' } };
      const place = await api.put<StreamPlace>(url, { ...request, body: { to } });
      out.result(`It is at offset ${place.offset}, with ${messageCount(place.lag)} to read`, place);
    },
  },
  {
    usage: 'delete_stream_place <stream>',
    help: 'Forget a stored place that has no consumers',
    options: PLACE_OPTIONS,
    async run(context, stream) {
      const { label, url, missing } = chosenPlace(context, stream);
      context.out.banner(`Deleting the place of ${label} ...`);
      await context.api.send('DELETE', url, { refusals: { 404: missing } });
    },
  },
];
