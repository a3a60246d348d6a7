import { Send } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Explanation, Failure, PublishResult, Table } from '../../lib/api.ts';
import { clockTime } from '../../lib/format.ts';
import { Refusal, request } from '../../lib/http.ts';
import { exactJson } from '../../lib/json.ts';
import { exchangePath, type Named } from '../../lib/paths.ts';
import { refreshAll } from '../../lib/use-resource.ts';
import { Button } from '../../ui/button.tsx';
import { EntriesEditor, entriesOf, type Suggestion } from '../../ui/entries-editor.tsx';
import { Checkbox, Input, TextArea, textOf } from '../../ui/fields.tsx';
import { Form } from '../../ui/form.tsx';
import { Card } from '../../ui/layout.tsx';
import { Empty } from '../../ui/notice.tsx';
import { type Published, PublishOutcome } from './publish-outcome.tsx';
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

interface Outcome extends Published {
  readonly atMs: number;
  readonly explanation: Explanation | undefined;
}

/** One full queue makes the answer a refusal, though others may have taken the message. */
function resultIn(error: unknown): PublishResult {
  if (error instanceof Refusal && 'outcomes' in error.answer) return error.answer as Failure & PublishResult;
  throw error;
}

/** The way is asked for after the publish. By then a random exchange chooses anew, and a deduplicating one knows the key. */
function ifTrueTo({ queues = [] }: PublishResult, explanation: Explanation | undefined): Explanation | undefined {
  return exactJson(explanation?.queues.toSorted()) === exactJson(queues.toSorted()) ? explanation : undefined;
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
  const isDelayed = 'messages_delayed' in exchange;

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
    }).catch(resultIn);
    const cancels = isDelayed && 'x-delay-cancel' in headers;
    const explain = (): Promise<Explanation> =>
      request('POST', `${exchangePath(exchange)}/explain`, { routing_key, headers });
    // The message is out. A user who may publish but not ask why must not be told that it failed.
    const explanation = cancels ? undefined : await explain().catch(() => undefined);
    setOutcome({
      ...result,
      isRefused: 'error' in result,
      cancels,
      explanation: ifTrueTo(result, explanation),
      atMs: Date.now(),
    });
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
            <EntriesEditor label="Headers" name="headers" suggestions={isDelayed ? [DELAY] : []} />
            <EntriesEditor label="Properties" name="properties" suggestions={PROPERTIES} />
          </Form>
        </div>
      </Card>
      <Card title="Where it went" actions={outcome && <span class="muted">{clockTime(outcome.atMs)}</span>}>
        {outcome ? (
          <div class="card-body stack">
            <PublishOutcome vhost={exchange.vhost} published={outcome} />
            {outcome.explanation && <Steps vhost={exchange.vhost} steps={outcome.explanation.steps} />}
          </div>
        ) : (
          <Empty title="Nothing published yet">Publish a message to see each step of its way.</Empty>
        )}
      </Card>
    </div>
  );
}
