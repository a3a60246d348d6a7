// A topic's levels are the words of a routing key. A dot or a star means something in a key and nothing in a topic,
// so a binding has in their place a slash and a plus, which no level can hold.
import type { TopicFilter } from '../../broker/vhost/retained.ts';
import { fitsShortString } from '../../codec/wire.ts';

const SHARE_PREFIX = '$share/';

/** What a client subscribes to. `$share/group/filter` gives the group. */
export interface ParsedFilter {
  readonly group: string | undefined;
  readonly filter: string;
}

/** RabbitMQ's key for a topic or a filter. AMQP's consumers and topic permissions see this one. */
export const dottedKey = (topic: string): string => topic.replaceAll('/', '.').replaceAll('+', '*');

export const topicOfKey = (key: string): string => key.replaceAll('.', '/');

/** The key that tells a topic or a filter from every other. It is the dotted one, unless there is a dot or a star. */
export function exactKey(topic: string): string {
  const wordOf = (level: string): string => (level === '*' ? '+' : level === '+' ? '*' : level.replaceAll('.', '/'));
  return topic.split('/').map(wordOf).join('.');
}

export const filterOfExactKey = (key: string): string =>
  key.replace(/[./]|(?<=^|\.)[*+](?=\.|$)/g, (found) => ({ '.': '/', '/': '.', '*': '+', '+': '*' })[found] as string);

/** Why a client may not publish to this topic, if so. */
export function faultOfTopic(topic: string): string | undefined {
  return /[+#]/.test(topic) ? 'has a wildcard' : faultOfText(topic);
}

function faultOfText(text: string): string | undefined {
  if (text === '') return 'is empty';
  // Decoding has put the replacement character where the bytes were not UTF-8.
  if (/[\0\uFFFD]/.test(text)) return 'is not well-formed UTF-8';
  return fitsShortString(text) ? undefined : 'is longer than 255 bytes';
}

/** Undefined if it is malformed, as with a wildcard that is not a whole level. */
export function parseFilter(text: string): ParsedFilter | undefined {
  const [, group, filter = text] = (text.startsWith(SHARE_PREFIX) && /^\$share\/([^/+#]+)\/(.*)$/s.exec(text)) || [];
  if (group === undefined && text.startsWith(SHARE_PREFIX)) return undefined;
  // The name of a shared subscription's queue holds its text, and a queue's name loses its line breaks.
  if (group !== undefined && /[\r\n]/.test(text)) return undefined;
  const isMisplaced = /[^/][+#]|\+[^/]|#./s.test(filter);
  return isMisplaced || faultOfText(filter) ? undefined : { group, filter };
}

/** A filter that starts with a wildcard does not match a topic that starts with `$`. */
export function matchesFilter(filter: string, topic: string): boolean {
  if (filter === topic) return true;
  if (topic.startsWith('$') && !filter.startsWith('$')) return false;
  const [wanted, levels] = [filter.split('/'), topic.split('/')];
  for (const [index, level] of wanted.entries()) {
    if (level === '#') return true;
    if (index === levels.length || (level !== '+' && level !== levels[index])) return false;
  }
  return wanted.length === levels.length;
}

/** What every topic that matches the filter starts with. `a/#` also matches `a`. */
export const literalPrefix = (filter: string): string => filter.replace(/\/?#$|\+.*/s, '');

export function asTopicFilter(filter: string): TopicFilter {
  const prefix = literalPrefix(filter);
  return { prefix, matches: prefix === filter ? undefined : (topic): boolean => matchesFilter(filter, topic) };
}
