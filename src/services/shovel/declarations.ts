import type { Declaration } from '../../model/links/shovel-spec.ts';
import { type Endpoint, EndpointError } from '../../protocols/amqp/client/endpoint.ts';

/** Carries out a static shovel's declarations. Resolves with the last declared queue, for which an empty name stands. */
export async function declareAll(endpoint: Endpoint, declarations: readonly Declaration[] = []): Promise<string> {
  let lastQueue = '';
  for (const declaration of declarations) {
    if (declaration.kind === 'binding') {
      const { destination, routingKey } = declaration;
      const ofLastQueue = destination === '' && { destination: lastQueue, routingKey: routingKey || lastQueue };
      await endpoint.bind({ ...declaration, ...ofLastQueue });
    } else if (declaration.passive) {
      const { kind, name } = declaration;
      const exists = await (kind === 'queue' ? endpoint.findQueue(name) : endpoint.hasExchange(name));
      if (!exists) throw new EndpointError(`there is no ${kind} '${name}'`);
      if (kind === 'queue') lastQueue = name;
    } else if (declaration.kind === 'exchange') {
      await endpoint.declareExchange(declaration);
    } else {
      // Each connection gets a new nameless queue, and the one before it would otherwise fill up unread.
      const exclusive = declaration.exclusive || declaration.name === '';
      lastQueue = (await endpoint.declareQueue({ ...declaration, exclusive })).name;
    }
  }
  return lastQueue;
}
