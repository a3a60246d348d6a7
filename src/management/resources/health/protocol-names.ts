const VERSION = /^(amqp|mqtt|stomp|http)-?\d[\d._-]*$/;
const WITH_TLS = /(?<=^(amqp|mqtt|stomp))s$|[/+](ssl|tls)$/;
const HTTP_API = /^(http_api|management(_ui)?|ui)$/;
const OVER_HTTP = /^(web-|prometheus$)/;

/** The protocol of a listener, for one of the other names by which RabbitMQ's checks know it, such as `mqtt3.1.1`. */
export function listenerProtocolFor(alias: string): string {
  const given = alias.trim().toLowerCase();
  const isTls = WITH_TLS.test(given);
  const name = given
    .replace(WITH_TLS, '')
    .replace(VERSION, '$1')
    .replace(/^web[-_]?/, 'web-');
  const scheme = isTls ? 'https' : 'http';
  if (HTTP_API.test(name)) return scheme;
  if (OVER_HTTP.test(name)) return `${scheme}/${name}`;
  return isTls ? `${name}/ssl` : name;
}
