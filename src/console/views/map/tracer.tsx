import type { VNode } from 'preact';
import type { Exchange, Explanation, Table, Topology, TopologyNode } from '../../lib/api.ts';
import { plural } from '../../lib/format.ts';
import { path } from '../../lib/http.ts';
import { exactJson, parseTypedJson } from '../../lib/json.ts';
import { exchangeLabel } from '../../lib/names.ts';
import { DEFAULT_EXCHANGE, exchangePath } from '../../lib/paths.ts';
import { href, param, type Query, setParams } from '../../lib/router.ts';
import { DELAYED_TYPE } from '../../lib/settings.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Input, Select } from '../../ui/fields.tsx';
import { Card } from '../../ui/layout.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { Notice } from '../../ui/notice.tsx';
import { hiddenQueues } from '../messages/publish-outcome.tsx';
import { Steps } from '../messages/steps.tsx';
import { Diagram } from './diagram.tsx';
import { busiestExchange, type Focus, focusHref } from './focus.ts';
import { nodeId, pathOf, withPath } from './graph.ts';

/** Gives the fault in words if the text is not a JSON object. */
function parseHeaders(text: string): Table | string {
  try {
    const headers = parseTypedJson(text.trim() || '{}');
    return exactJson(headers).startsWith('{') ? (headers as Table) : 'The headers must be a JSON object.';
  } catch (error) {
    return error instanceof RangeError ? `In the headers, ${error.message}.` : 'The headers are not valid JSON.';
  }
}

function Legend(): VNode {
  return (
    <ul class="map-legend row">
      <li class="binding">Binding</li>
      <li class="alternate">Alternate exchange</li>
      <li class="dead_letter">Dead letters</li>
    </ul>
  );
}

function Verdict({ of: { queues, hidden, delayed, internal } }: { of: Explanation }): VNode {
  const places = [
    queues.length > 0 && plural(queues.length, 'queue'),
    hidden > 0 && hiddenQueues(hidden),
    delayed && 'a delayed exchange, where it waits',
  ].filter(Boolean);
  const opening = internal ? 'A publish is refused, since the exchange is internal. From another exchange, it' : 'It';
  return (
    <Notice tone={places.length > 0 && !internal ? 'good' : 'warning'}>
      {opening} would reach {places.join(' and ') || 'no queue'}.
    </Notice>
  );
}

/** A delayed exchange reads `x-delay`, and may route by headers too. */
const readsHeaders = ({ type }: { type?: string | undefined }): boolean => type === 'headers' || type === DELAYED_TYPE;

interface TracerProps {
  readonly vhost: string;
  readonly topology: Topology;
  readonly focus: Focus | undefined;
}

/** The diagram, with the path of the message that the address describes lit. */
export function Tracer({ vhost, topology, focus }: TracerProps): VNode {
  const { data: exchanges = [] } = useResource<Pick<Exchange, 'name'>[]>(path`exchanges/${vhost}?columns=name`, {
    live: false,
  });
  const from = param('from') || param('exchange') || busiestExchange(topology)?.name || DEFAULT_EXCHANGE;
  const headers = parseHeaders(param('headers'));
  const isTracing = typeof headers !== 'string' && ['from', 'key', 'headers'].some(param);
  const target = isTracing ? `${exchangePath({ vhost, name: from })}/explain` : undefined;
  const trace = useResource<Explanation>(target, { body: { routing_key: param('key'), headers } });
  const way = trace.data;

  const [reached] = way?.queues ?? [];
  const start: Focus = { kind: 'exchange', name: from === DEFAULT_EXCHANGE ? '' : from };
  const inSight: Focus = reached ? { kind: 'queue', name: reached } : isTracing ? start : (focus ?? start);
  const needsHeaders = param('headers') !== '' || [...topology.nodes, ...(way?.steps ?? [])].some(readsHeaders);
  // The start is written into the address, so that it stays when the map moves.
  const change = (changes: Query): void => setParams({ from, ...changes });
  // A click moves to an object's neighbourhood; a click on the one in the middle opens its page.
  const hrefOf = ({ kind, name }: TopologyNode): string =>
    kind === focus?.kind && (name || DEFAULT_EXCHANGE) === focus.name
      ? href([`${kind}s`, vhost, focus.name])
      : focusHref({ kind, name });

  return (
    <>
      <Card>
        <div class="map-toolbar">
          <Select
            label="Publish to"
            name="from"
            options={exchanges.map(({ name }) => [name || DEFAULT_EXCHANGE, exchangeLabel(name)])}
            initial={from}
            onChange={(name) => change({ from: name })}
          />
          <Input
            label="Routing key"
            name="key"
            placeholder="Type to trace"
            value={param('key')}
            onInput={(event) => change({ key: event.currentTarget.value })}
          />
          {needsHeaders && (
            <Input
              label="Headers, as JSON"
              name="headers"
              placeholder='{"format": "pdf"}'
              value={param('headers')}
              onInput={(event) => change({ headers: event.currentTarget.value })}
            />
          )}
          <Legend />
        </div>
        {typeof headers === 'string' && <Notice tone="danger">{headers} Nothing is traced.</Notice>}
        <Loaded resource={trace}>{(explanation) => <Verdict of={explanation} />}</Loaded>
        <Diagram
          topology={way ? withPath(topology, way) : topology}
          lit={way && pathOf(way)}
          anchor={nodeId(inSight.kind, inSight.name)}
          hrefOf={hrefOf}
        />
      </Card>
      {way && way.steps.length > 0 && (
        <Card title="Step by step">
          <div class="card-body">
            <Steps vhost={vhost} steps={way.steps} />
          </div>
        </Card>
      )}
    </>
  );
}
