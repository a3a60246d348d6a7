/** The routes that RabbitMQ lacks. A test compares this with the list of RabbitMQ's routes. */
const OWN_ROUTES = [
  / \/(node|session|topology|policy-preview|delayed|dropped|dropped-totals|watches|message-sizes|stream-places)(\/|$)/,
  / \/queues\/:vhost\/:name\/(messages|replay|export|backlog|pause|resume|groups|truncate)\b/,
  /\/(impact|explain|owner|authenticate|try-login)$/,
  /^PUT \/(vhost|user)-limits\/:\w+$/,
];

export const isOwnRoute = (name: string): boolean => OWN_ROUTES.some((pattern) => pattern.test(name));
