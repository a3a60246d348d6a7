import { Send } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Explanation, PublishResult, Table } from '../../lib/api.ts';
import { clockTime, plural } from '../../lib/format.ts';
import { request } from '../../lib/http.ts';
import { exchangePath, type Named } from '../../lib/paths.ts';
import { refreshAll } from '../../lib/use-resource.ts';
import { Button } from '../../ui/button.tsx';
import { ObjectLink } from '../../ui/cells.tsx';
import { EntriesEditor, entriesOf, type Suggestion } from '../../ui/entries-editor.tsx';
import { Checkbox, Input, TextArea, textOf } from '../../ui/fields.tsx';
import { Form } from '../../ui/form.tsx';
import { Card } from '../../ui/layout.tsx';
import { Empty, Notice } from '../../ui/notice.tsx';
import { Steps } from './steps.tsx';

const TEXT_PROPERTIES = ['content_type', 'message_id', 'correlation_id', 'reply_to', 'expiration', 'type', 'app_id'];

const PROPERTIES: readonly Suggestion[] = [
  ...TEXT_PROPERTIES.map((key): Suggestion => ({ key, label: key, type: 'string' })),
  { key: 'priority', label: 'priority', type: 'number' },
  { key: 'timestamp', label: 'timestamp', type: 'number', placeholder: 'seconds since 1970' },
];

/** With the two that have fields of their own, these are all that AMQP has. */
const PROPERTY_NAMES = [...PROPERTIES.map(({ key }) => key), 'content_encoding', 'user_id', 'cluster_id'];

/** The API, like RabbitMQ's, passes over a name that it does not know. */
function propertiesOf(form: FormData): Table {
  const properties = entriesOf(form, 'properties');
  const unknown = Object.keys(properties).find((name) => !PROPERTY_NAMES.includes(name));
  if (unknown === undefined) return properties;
  throw new Error(`${unknown} is not one of the properties ${PROPERTY_NAMES.join(', ')}. Did you mean a header?`);
}

const DELAY: Suggestion = { key: 'x-delay', label: 'Delay', type: 'number', placeholder: 'milliseconds' };

interface Outcome extends PublishResult {
  readonly atMs: number;
  readonly explanation: Explanation | undefined;
}

function Verdict({ vhost, outcome: { routed, delayed, queues = [] } }: { vhost: string; outcome: Outcome }): VNode {
  if (delayed) return <Notice tone="info">It waits in the exchange, and is routed when it is due.</Notice>;
  if (!routed) return <Notice tone="warning">It reached no queue, and was dropped.</Notice>;
  return (
    <Notice tone="good">
      It reached {plural(queues.length, 'queue')}:
      <div class="row">
        {queues.map((name) => (
          <ObjectLink key={name} kind="queue" vhost={vhost} name={name} />
        ))}
      </div>
    </Notice>
  );
}

/** With `queue`, the message goes straight to that queue. */
export function Publish({
  exchange,
  queue,
}: {
  exchange: Named & { messages_delayed?: number };
  queue?: string;
}): VNode {
  const [outcome, setOutcome] = useState<Outcome>();

  async function publish(form: FormData): Promise<void> {
    setOutcome(undefined);
    const routing_key = queue ?? textOf(form, 'routing_key');
    const headers = entriesOf(form, 'headers');
    const result = await request<PublishResult>('POST', `${exchangePath(exchange)}/publish?explain=true`, {
      routing_key,
      properties: {
        delivery_mode: form.has('persistent') ? 2 : 1,
        ...(Object.keys(headers).length > 0 && { headers }),
        ...propertiesOf(form),
      },
      payload: textOf(form, 'payload'),
      payload_encoding: form.has('base64') ? 'base64' : 'string',
    });
    // The message is out. A user who may publish but not ask why must not be told that it failed.
    const explanation = await request<Explanation>('POST', `${exchangePath(exchange)}/explain`, {
      routing_key,
      headers,
    }).catch(() => undefined);
    setOutcome({ ...result, explanation, atMs: Date.now() });
    refreshAll();
  }

  const footer = (
    <div class="row">
      <Button type="submit" variant="primary" icon={Send}>
        Publish message
      </Button>
    </div>
  );
  return (
    <div class="columns">
      <Card title="Publish a message">
        <div class="card-body">
          <Form onSubmit={publish} footer={footer}>
            {queue === undefined && <Input label="Routing key" name="routing_key" />}
            <TextArea label="Body" name="payload" />
            <div class="row">
              <Checkbox label="Persistent" name="persistent" defaultChecked />
              <Checkbox label="Decode from base64" name="base64" />
            </div>
            <EntriesEditor label="Headers" name="headers" suggestions={'messages_delayed' in exchange ? [DELAY] : []} />
            <EntriesEditor label="Properties" name="properties" suggestions={PROPERTIES} />
          </Form>
        </div>
      </Card>
      <Card title="Where it went" actions={outcome && <span class="muted">{clockTime(outcome.atMs)}</span>}>
        {outcome ? (
          <div class="card-body stack">
            <Verdict vhost={exchange.vhost} outcome={outcome} />
            {outcome.explanation && <Steps vhost={exchange.vhost} steps={outcome.explanation.steps} />}
          </div>
        ) : (
          <Empty title="Nothing published yet">Publish a message to see each step of its way.</Empty>
        )}
      </Card>
    </div>
  );
}
