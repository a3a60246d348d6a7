/** A broker to measure. Without a URL it is this checkout's, started afresh for each run. */
export interface Target {
  readonly name: string;
  readonly url?: URL;
  readonly tlsUrl?: URL;
  readonly mqttUrl?: URL;
  readonly stompUrl?: URL;
  readonly pid?: number;
  /** Takes the place of the type that each scenario chooses. */
  readonly queueType?: string;
}

export const TARGET_HELP = `A target is NAME=URL, or a bare NAME for this checkout's broker, followed by any of:
  ,pid=N        the broker's process, for CPU time and memory
  ,type=TYPE    one queue type for every scenario
  ,tls=URL      its amqps URL, for the tls scenario (trust a certificate with NODE_EXTRA_CA_CERTS)
  ,mqtt=URL     its mqtt URL, and with ,stomp=URL its stomp URL; a broker without AMQP is NAME=mqtt://…
Ratios are to the first target. Goals are Leveret's, and are checked on the last.`;

function splitPair(text: string): [string, string | undefined] {
  const equals = text.indexOf('=');
  return equals < 0 ? [text, undefined] : [text.slice(0, equals), text.slice(equals + 1)];
}

function parseUrl(name: string, text: string | undefined, scheme = 'amqp'): URL | undefined {
  if (text === undefined) return undefined;
  const schemes = scheme === 'amqp' ? [scheme, 'amqps'] : [scheme];
  if (!URL.canParse(text) || !schemes.includes(new URL(text).protocol.slice(0, -1))) {
    throw new Error(`target ${name} needs an ${schemes.join(' or ')} URL`);
  }
  return new URL(text);
}

export function parseTarget(text: string): Target {
  const [head = '', ...rest] = text.split(',');
  const [name, address] = splitPair(head);
  if (!/^[\w .-]+$/.test(name)) throw new Error('a target starts with a name, as in rabbitmq=amqp://127.0.0.1');
  const options = new Map(rest.map(splitPair));
  for (const [option, value] of options) {
    if (!['pid', 'type', 'tls', 'mqtt', 'stomp'].includes(option))
      throw new Error(`target ${name} has the unknown option "${option}"`);
    if (!value) throw new Error(`target ${name} gives no value for ${option}`);
    if (address === undefined && option !== 'type') throw new Error(`target ${name} needs a URL to go with ${option}`);
  }
  const pid = options.get('pid');
  if (pid !== undefined && !/^[1-9]\d*$/.test(pid))
    throw new Error(`target ${name} has a pid that is no number: ${pid}`);
  const isMqttOnly = address?.startsWith('mqtt:');
  const url = parseUrl(name, address, isMqttOnly ? 'mqtt' : 'amqp');
  return {
    name,
    url,
    tlsUrl: url?.protocol === 'amqps:' ? url : parseUrl(name, options.get('tls')),
    mqttUrl: isMqttOnly ? url : parseUrl(name, options.get('mqtt'), 'mqtt'),
    stompUrl: parseUrl(name, options.get('stomp'), 'stomp'),
    pid: pid === undefined ? undefined : Number(pid),
    queueType: options.get('type'),
  };
}
