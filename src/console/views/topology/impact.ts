/** What a deletion takes along, in sentences. */
import type { Impact } from '../../lib/api.ts';
import { count, plural } from '../../lib/format.ts';
import { say, visible } from '../../lib/names.ts';

type LostExchange = Impact['exchanges'][number];

function listed({ count: total, names }: LostExchange['alternate_exchange_of'], noun: string): string {
  if (names.length === 0) return plural(total, noun);
  const more = total > names.length ? ` and ${count(total - names.length)} more` : '';
  return `${plural(total, noun)} (${names.map(visible).join(', ')}${more})`;
}

function consequencesOf(exchange: LostExchange): (string | false)[] {
  const { messages_delayed: delayed, dead_letter_exchange_of: queues, alternate_exchange_of: exchanges } = exchange;
  const name = visible(exchange.name);
  return [
    delayed > 0 && `${plural(delayed, 'delayed message')} in ${name} will be lost for good.`,
    queues.count > 0 &&
      `${name} is the dead-letter exchange of ${listed(queues, 'queue')}. Their dead letters will have nowhere to go.`,
    exchanges.count > 0 &&
      `${name} is the alternate exchange of ${listed(exchanges, 'exchange')}. What they cannot route will be dropped.`,
  ];
}

export const lostDeadLetters = ({ dead_letter_queue_of: queues }: Impact): string | false =>
  queues.count > 0 &&
  `The dead letters of ${listed(queues, 'queue')} can be routed to it, and may have nowhere else to go.`;

export const affectedShovels = ({ shovels }: Impact): string | false =>
  shovels.count > 0 &&
  `It is used by ${listed(shovels, 'shovel')}. A shovel declares a missing queue again, and fails without its exchange.`;

/** Of the exchanges that go, `chosen` is the one that the user asked to delete. The others are auto-delete. */
export function lostExchanges({ exchanges }: Impact, chosen?: string): (string | false)[] {
  return exchanges.flatMap((exchange) => {
    const { name, bindings_from: from, bindings_to: to } = exchange;
    const incoming = `${plural(to, 'binding')} to it`;
    const opening =
      name === chosen
        ? `The exchange, ${plural(from, 'binding')} from it and ${incoming} will be lost for good. Whoever publishes to it afterwards gets an error.`
        : `${say`The auto-delete exchange ${name} loses its last binding, and will be deleted too`}${to > 0 ? `, with ${incoming}` : ''}.`;
    return [opening, ...consequencesOf(exchange)];
  });
}
