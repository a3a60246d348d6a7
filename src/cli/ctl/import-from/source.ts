import { BufferPool } from '../../../base/buffer-pool.ts';
import { systemClock } from '../../../base/clock.ts';
import type { JsonValue } from '../../../codec/field-values.ts';
import { type AmqpUri, parseAmqpUri } from '../../../model/links/amqp-uri.ts';
import { AmqpClient } from '../../../protocols/amqp/client/amqp-client.ts';
import type { EndpointListener } from '../../../protocols/amqp/client/endpoint.ts';
import { ApiClient } from '../api-client.ts';
import { type Context, countOption } from '../command.ts';
import { CtlFailure } from '../failure.ts';

type Table = Readonly<Record<string, JsonValue>>;

export interface Overview {
  readonly node: string;
  readonly product_name?: string;
  readonly rabbitmq_version?: string;
  readonly listeners?: readonly { readonly node: string; readonly protocol: string; readonly port: number }[];
}

/** RabbitMQ leaves out the figures of a queue that it has not sampled yet. */
export interface SourceQueue {
  readonly vhost: string;
  readonly name: string;
  readonly type: string;
  readonly exclusive?: boolean;
  readonly auto_delete?: boolean;
  readonly arguments?: Table;
  readonly effective_policy_definition?: Table;
  readonly consumers?: number;
  readonly messages?: number;
  readonly messages_unacknowledged?: number;
}

export interface SourceExchange {
  readonly vhost: string;
  readonly name: string;
  readonly type: string;
  readonly messages_delayed?: number;
}

export type Definitions = Record<string, readonly Table[] | undefined>;

const QUEUE_COLUMNS =
  'vhost,name,type,exclusive,auto_delete,arguments,effective_policy_definition,consumers,messages,messages_unacknowledged';

function urlOf(address: string): URL {
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address)) {
    throw new CtlFailure(
      'usage',
      "expected the URL of RabbitMQ's management port, such as http://user:password@host:15672",
    );
  }
  const url = new URL(address);
  const { RABBITMQ_USERNAME: username, RABBITMQ_PASSWORD: password } = process.env;
  url.username ||= encodeURIComponent(username || 'guest');
  url.password ||= encodeURIComponent(password || 'guest');
  return url;
}

/** The port of the node that answered. With HTTPS one with TLS comes first, so that the login is not sent in the clear. */
function amqpUriOf(url: URL, { node, listeners = [] }: Overview, context: Context): AmqpUri {
  const givenPort = countOption(context, 'amqp-port', 1);
  const wantsTls = context.option('amqp-tls') !== undefined;
  const protocols = url.protocol === 'https:' ? ['amqp/ssl', 'amqp'] : ['amqp', 'amqp/ssl'];
  const [listener] = (wantsTls ? ['amqp/ssl'] : protocols).flatMap((protocol) =>
    listeners.filter((one) => one.protocol === protocol && one.node === node && (givenPort ?? one.port) === one.port),
  );
  const port = givenPort ?? listener?.port;
  if (port === undefined) throw new CtlFailure('refused', 'RabbitMQ lists no AMQP listener; name one with --amqp-port');
  // Behind a port mapping no listener has the given port. It is then taken to be as safe as the management port.
  const isTls = wantsTls || (listener ? listener.protocol === 'amqp/ssl' : url.protocol === 'https:');
  if (!isTls && url.protocol === 'https:' && givenPort === undefined) {
    throw new CtlFailure(
      'refused',
      `RabbitMQ lists no AMQP listener with TLS; to send the login in the clear, give --amqp-port ${port}`,
    );
  }
  const scheme = isTls ? 'amqps' : 'amqp';
  try {
    return parseAmqpUri(`${scheme}://${url.username}:${url.password}@${url.hostname}:${port}`);
  } catch (error) {
    throw new CtlFailure('usage', (error as Error).message);
  }
}

/** The broker that is moved from, or the one vhost of it that `-p` names. */
export class Source {
  readonly url: URL;
  readonly overview: Overview;
  readonly amqp: AmqpUri;
  private readonly api: ApiClient;
  private readonly onlyVhost: string | undefined;
  private readonly services = { networkClock: systemClock, pool: new BufferPool() };

  private constructor(url: URL, api: ApiClient, overview: Overview, context: Context) {
    this.url = url;
    this.api = api;
    this.overview = overview;
    this.amqp = amqpUriOf(url, overview, context);
    this.onlyVhost = context.namesVhost ? context.vhost : undefined;
  }

  static async open(address: string, context: Context): Promise<Source> {
    const url = urlOf(address);
    const api = new ApiClient({ url }, context.timeoutMs);
    const advice = 'put it into the URL, or into RABBITMQ_USERNAME and RABBITMQ_PASSWORD';
    const refusals = { 401: `${url.origin} refuses the login of '${url.username}'; ${advice}` };
    return new Source(url, api, await api.get<Overview>('/overview', { refusals }), context);
  }

  async definitions(): Promise<Definitions> {
    const refusals = {
      401: `'${this.amqp.username}' needs the tag administrator on RabbitMQ, to read its definitions`,
    };
    const file = await this.api.get<Definitions>('/definitions', { refusals });
    const { onlyVhost } = this;
    if (onlyVhost === undefined) return file;
    const vhosts = file.vhosts?.filter(({ name }) => name === onlyVhost);
    if (!vhosts?.length) throw new CtlFailure('refused', `RabbitMQ has no vhost '${onlyVhost}'`);
    const lists = Object.entries(file).flatMap(([section, list]): [string, Table[]][] =>
      Array.isArray(list) ? [[section, list.filter(({ vhost }) => vhost === onlyVhost)]] : [],
    );
    const narrowed: Definitions = Object.fromEntries(lists);
    const users = file.users?.filter(({ name }) => narrowed.permissions?.some(({ user }) => user === name));
    return { ...narrowed, vhosts, users };
  }

  queues(): Promise<SourceQueue[]> {
    return this.list(`/queues?columns=${QUEUE_COLUMNS}`);
  }

  exchanges(): Promise<SourceExchange[]> {
    return this.list('/exchanges?columns=vhost,name,type,messages_delayed');
  }

  connect(vhost: string, listener: EndpointListener): Promise<AmqpClient> {
    return AmqpClient.connect(
      { ...this.amqp, vhost },
      { name: 'leveretctl import_from', services: this.services, listener },
    );
  }

  private async list<Item extends { vhost: string }>(path: string): Promise<Item[]> {
    return (await this.api.get<Item[]>(path)).filter(({ vhost }) => vhost === (this.onlyVhost ?? vhost));
  }
}
