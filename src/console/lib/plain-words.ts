/** The broker refuses in RabbitMQ's words, which programs match on. These rules reword the Erlang terms for people. */

const INTEGER_TYPES = ['byte', 'unsignedbyte', 'short', 'unsignedshort', 'signedint', 'unsignedint', 'long'];

const TYPES: Readonly<Record<string, string>> = {
  longstr: 'text',
  bool: 'true or false',
  ...Object.fromEntries(INTEGER_TYPES.map((type) => [type, 'an integer'])),
  float: 'a fraction',
  double: 'a fraction',
  array: 'a list',
  table: 'a table',
  void: 'null',
};

const typeName = (type = ''): string => TYPES[type] ?? `a ${type}`;

const RULES: readonly (readonly [RegExp, (...groups: string[]) => string])[] = [
  [/^(?:\d{3} )?[A-Z_]{4,} - |^vhost_or_user_not_found: |^Validation failed: /, () => ''],
  [/^not_json: /, () => 'That is not valid JSON: '],
  [/\{value_negative,(-?\d+)\}/, (value) => `${value} is negative`],
  [/\{value_zero,0\}/, () => 'it must be more than 0'],
  [/\{value_too_large,(\d+)\}/, (value) => `${value} is too large`],
  [/\{unacceptable_type,(\w+)\}/, (type) => `it cannot be ${typeName(type)}`],
  [/\{unacceptable_type_in_header,"(\w+)",(\w+)\}/, (name, type) => `the header ${name} cannot be ${typeName(type)}`],
  [/"expected integer, got (\w+)"/, (type) => `it must be an integer, not ${typeName(type)}`],
  [/\{error,no_integer\}|\{leftover_string,[^}]*\}|\bno_integer\b/, () => 'it must be a whole number of milliseconds'],
  [/invalid type '(\w+)' for arg ('.*?') in queue .*/s, (type, name) => `${name} cannot be ${typeName(type)}`],
  [/Too (big|small): expected number to be [<>]=/g, (size) => `it must be at ${size === 'big' ? 'most' : 'least'} `],
  [/routing_key_but_no_dlx_defined/, () => 'it needs a dead-letter exchange too'],
  [/ of queue type rabbit_(\w+)_queue/, (type) => `: a ${type} queue does not take it`],
  [/^inequivalent arg '/, () => "It exists with another value of '"],
  [/inequivalent arg '/, () => "it differs in '"],
  [/the value ('.*?') of type '(\w+)'/g, (value, type) => `${value} (${typeName(type)})`],
  [/^invalid property '([\w-]+)' for queue .*/s, (flag) => `A quorum queue cannot be ${flag}.`],
  [/^Not (management|policymaker|administrator) user$/, (tag) => `That needs the ${tag} tag.`],
  [/^Not monitor user$/, () => 'That needs the monitoring tag.'],
  [/^User not authorised to access virtual host$/, () => 'You have no permission in this vhost.'],
];

export function plainWords(reason: string): string {
  return RULES.reduce(
    (text, [pattern, reword]) => text.replace(pattern, (_all, ...groups) => reword(...groups)),
    reason,
  );
}
