import { Search, X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { vhostNames } from '../../lib/access.ts';
import type { Explanation, ObjectKind, Table, Topology, TopologyNode } from '../../lib/api.ts';
import { plural } from '../../lib/format.ts';
import { path } from '../../lib/http.ts';
import { DEFAULT_EXCHANGE, exchangePath } from '../../lib/paths.ts';
import { href, navigate, param, setParams, vhostScope, withQuery } from '../../lib/router.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Button } from '../../ui/button.tsx';
import { exchangeLabel, ObjectLink } from '../../ui/cells.tsx';
import { FormDialog, openDialog } from '../../ui/dialog.tsx';
import { Input, Select, textOf } from '../../ui/fields.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { ObjectFields } from '../../ui/name-input.tsx';
import { Empty, Notice } from '../../ui/notice.tsx';
import { Steps } from '../messages/steps.tsx';
import { Diagram } from './diagram.tsx';
import { nodeId, pathOf } from './graph.ts';

interface Focus {
  readonly kind: ObjectKind;
  readonly name: string;
}

const focusHref = ({ kind, name }: Focus): string => href(['map'], { [kind]: name || DEFAULT_EXCHANGE });

function focusInUrl(): Focus | undefined {
  const kind = (['queue', 'exchange'] as const).find((each) => param(each));
  return kind && { kind, name: param(kind) };
}

/** The exchange from which most leaves: the likeliest place for a publisher. */
function busiestExchange({ nodes, edges }: Topology): TopologyNode | undefined {
  const fanOut = new Map<string, number>();
  for (const { source, source_type } of edges) {
    if (source_type === 'exchange') fanOut.set(source, (fanOut.get(source) ?? 0) + 1);
  }
  const exchanges = nodes.filter(({ kind, missing }) => kind === 'exchange' && !missing);
  return exchanges.sort((a, b) => (fanOut.get(b.name) ?? 0) - (fanOut.get(a.name) ?? 0))[0];
}

function parseHeaders(text: string): Table | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined; // Still being typed.
  }
}

function FindDialog({ vhost }: { vhost: string }): VNode {
  async function show(form: FormData): Promise<string> {
    navigate(focusHref({ kind: textOf(form, 'kind') as ObjectKind, name: textOf(form, 'name') }));
    return '';
  }
  return (
    <FormDialog title="Find on the map" action="Show" onSubmit={show}>
      <ObjectFields label="Name" kindField="kind" nameField="name" vhost={vhost} />
    </FormDialog>
  );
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

function Tracer({ vhost, topology, focus }: { vhost: string; topology: Topology; focus: Focus | undefined }): VNode {
  const exchanges = topology.nodes.filter(({ kind, missing }) => kind === 'exchange' && !missing);
  const from = exchanges.find(({ name }) => (name || DEFAULT_EXCHANGE) === (param('from') || param('exchange')));
  const start = from ?? busiestExchange(topology);
  const body = { routing_key: param('key'), headers: parseHeaders(param('headers')) };
  const tracing = start && (body.routing_key !== '' || body.headers !== undefined || param('from') !== '');
  const target = tracing ? `${exchangePath({ vhost, name: start.name })}/explain` : undefined;
  const trace = useResource<Explanation>(target, { body });
  const inSight = tracing ? start : (focus ?? start);
  const anchor = inSight && nodeId(inSight.kind, inSight.name);
  const needsHeaders = param('headers') !== '' || exchanges.some(({ type }) => type === 'headers');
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
            initial={start?.name || DEFAULT_EXCHANGE}
            onChange={(name) => setParams({ from: name })}
          />
          <Input
            label="Routing key"
            name="key"
            placeholder="Type to trace"
            value={param('key')}
            onInput={(event) => setParams({ key: event.currentTarget.value })}
          />
          {needsHeaders && (
            <Input
              label="Headers, as JSON"
              name="headers"
              placeholder='{"format": "pdf"}'
              value={param('headers')}
              onInput={(event) => setParams({ headers: event.currentTarget.value })}
            />
          )}
          <Legend />
        </div>
        <Diagram
          topology={topology}
          lit={trace.data && !trace.error ? pathOf(trace.data) : undefined}
          anchor={anchor}
          hrefOf={hrefOf}
        />
      </Card>
      <Loaded resource={trace}>
        {({ queues, steps }) => (
          <Card title={`It would reach ${queues.length > 0 ? plural(queues.length, 'queue') : 'no queue'}`}>
            <div class="card-body">
              <Steps vhost={vhost} steps={steps} />
            </div>
          </Card>
        )}
      </Loaded>
    </>
  );
}

function VhostMap({ vhost }: { vhost: string }): VNode {
  // Where the whole vhost is too large to draw, this stands in for it.
  const [centre, setCentre] = useState<Focus>();
  const chosen = focusInUrl();
  const focus = chosen ?? centre;
  const resource = useResource<Topology>(withQuery(path`topology/${vhost}`, focus ? { [focus.kind]: focus.name } : {}));
  const { data } = resource;
  useEffect(() => {
    if (!focus && data?.truncated) setCentre(busiestExchange(data) ?? data.nodes[0]);
  }, [data]);

  const description = focus ? (
    <>
      Around the {focus.kind} <ObjectLink kind={focus.kind} vhost={vhost} name={focus.name} /> in vhost {vhost}.
      {centre && ' The vhost is too large to draw whole.'}
    </>
  ) : (
    `How messages flow through vhost ${vhost}. Choose an object to see only what is around it.`
  );
  const actions = (
    <>
      {chosen && !centre && (
        <Button icon={X} onClick={() => navigate(href(['map']))}>
          Whole vhost
        </Button>
      )}
      <Button icon={Search} onClick={() => openDialog(<FindDialog vhost={vhost} />)}>
        Find
      </Button>
    </>
  );
  return (
    <Page title="Map" description={description} actions={actions}>
      {focus && data?.truncated && <Notice tone="info">Only the nearest {data.nodes.length} objects are drawn.</Notice>}
      <Loaded resource={resource}>
        {(topology) =>
          topology.nodes.length > 0 ? (
            <Tracer vhost={vhost} topology={topology} focus={focus} />
          ) : (
            <Card>
              <Empty title="Nothing to draw yet">Create an exchange and a queue, and bind them.</Empty>
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}

export function TopologyMap(): VNode {
  const vhost = vhostScope.value || vhostNames.value[0];
  return vhost ? <VhostMap key={vhost} vhost={vhost} /> : <Page title="Map" description="There is no vhost to draw." />;
}
