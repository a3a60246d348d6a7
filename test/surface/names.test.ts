// Leveret's own routes, commands, arguments and metrics keep to the patterns that docs/contributing.md states.
import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { z } from 'zod';
import { createProgram } from '../../src/cli/ctl/program.ts';
import { ROUTES } from '../../src/management/resources/index.ts';
import { QUEUE_SETTINGS } from '../../src/model/queue-settings.ts';
import { basic, test } from '../management/support.ts';

const wordsIn = (file: string) => readFileSync(new URL(file, import.meta.url), 'utf8').split(/\s+/);
const OWN_ROUTES = ROUTES.filter(({ isOwn }) => isOwn);
const SNAKE_CASE = /^[a-z]+(_[a-z]+)*$/;
const DASHED = /^[a-z]+(-[a-z]+)*$/;

interface Schema {
  type?: string | string[];
  properties?: Record<string, Schema>;
  items?: Schema;
  anyOf?: Schema[];
}

const described = (schema: z.ZodType | undefined, io: 'input' | 'output') =>
  (schema ? z.toJSONSchema(schema, { io, unrepresentable: 'any' }) : {}) as Schema;

const fieldsOf = ({ properties = {}, items, anyOf = [] }: Schema): [string, Schema][] => [
  ...Object.entries(properties),
  ...[...Object.values(properties), ...anyOf, ...(items ? [items] : [])].flatMap(fieldsOf),
];

const typesOf = ({ type = [], anyOf = [] }: Schema): string[] => [type, ...anyOf.map(typesOf)].flat();

test("a route counts as Leveret's own exactly if RabbitMQ lacks it", () => {
  const shape = (path: string) => path.replace(/\/[qe](?=\/:destination)|\/:\w+/g, '/:');
  const rabbitMq = new Set(wordsIn('../compatibility/routes.txt').map(shape));
  // The list has neither methods, nor the routes of the shovel and federation plugins.
  const isOfPlugin = (path: string) => /^\/(shovels|federation-links)/.test(path);
  const misjudged = ROUTES.filter(({ path, isOwn }) => isOwn === (rabbitMq.has(shape(path)) || isOfPlugin(path)));
  expect(misjudged.map(({ name }) => name)).toEqual(['PUT /vhost-limits/:vhost', 'PUT /user-limits/:user']);
});

test('own routes have dashed paths, snake-case names, one way to page, and times as numbers', () => {
  const faults = OWN_ROUTES.flatMap(({ name: route, method, path, query, body, answer }) => {
    const parameters = fieldsOf(described(query, 'input'));
    const answered = fieldsOf(described(answer, 'output'));
    const fields = [...parameters, ...fieldsOf(described(body, 'input')), ...answered];
    const has = (some: typeof fields, wanted: string) => some.some(([name]) => name === wanted);
    return [
      ...path.split('/').filter((segment) => /^[^:]/.test(segment) && !DASHED.test(segment)),
      // Policies and limits keep RabbitMQ's names, whichever route takes them.
      ...fields.map(([name]) => name).filter((name) => !SNAKE_CASE.test(name) && !/^(apply-to$|max-)/.test(name)),
      ...fields.filter(([name, type]) => /_(at|ms|bytes)$/.test(name) && !typesOf(type).includes('number')),
      ...fields.filter(([name]) => /^(since|until|time|size|age)$/.test(name)),
      ...parameters.filter(([name]) => /^(count|offset|cursor|per_page)$/.test(name)),
      has(parameters, 'page_size') !== has(answered, 'items') && method === 'GET' && 'page_size goes with items',
      has(parameters, 'after') !== has(answered, 'next') && 'after goes with next',
    ].flatMap((fault) => (fault ? `${route}: ${fault}` : []));
  });
  expect(faults).toEqual([]);
});

test('own routes name an unknown parameter or field, and the object that is missing', async ({ api }) => {
  const valid = { truncate: { before: 0 }, ':place': { to: 0 }, backlog: { messages: '' } };
  for (const { name, method, path, body } of OWN_ROUTES.filter(({ localOnly }) => !localOnly)) {
    const url = path.replace(':vhost', '%2F').replace(':kind', 'group').replace(/:\w+/g, 'nothing');
    const refusalOf = async (query: string, fields?: object) => (await api.send(method, url + query, fields)).body;
    expect((await refusalOf('?colour=red')).reason, name).toMatch(/^colour: is no parameter/);
    if (body) expect((await refusalOf('', { colour: 'red' })).reason, name).toMatch(/^colour: is no field/);
    if (!path.includes(':name') && !path.endsWith(':key/impact')) continue;
    const fields = Object.entries(valid).find(([end]) => path.endsWith(end))?.[1] ?? {};
    expect(await refusalOf('', body && fields), name).toEqual({
      error: 'not_found',
      reason: expect.stringContaining("'nothing'"),
    });
  }
});

test('own commands begin with a verb, and use the same options for the same things', () => {
  const rabbitMq = new Set(wordsIn('../compatibility/commands.txt'));
  const verbs =
    'list show set delete pause resume retry replay dead_letter cancel release schedule truncate move restart import export explain try';
  const notInTheList = ['plugins', 'await_online_synchronized_mirror', 'shovel_status', 'federation_status'];
  const own = createProgram().commands.filter((command) => !rabbitMq.has(command.name()));
  const others = own.filter((command) => !verbs.split(' ').some((verb) => command.name().startsWith(`${verb}_`)));
  expect(others.map((command) => command.name()).filter((name) => !notInTheList.includes(name))).toEqual([
    'backup',
    'tail',
  ]);

  const faults = own.flatMap((command) =>
    command.options
      .map((option) => option.name())
      .filter((name) => !DASHED.test(name) || (command.name().startsWith('list_') && /^(count|limit)$/.test(name)))
      .map((name) => `${command.name()} --${name}`),
  );
  expect(faults).toEqual([]);
});

test("a queue's argument is its policy key with x- before it", () => {
  const odd = Object.values<{ argument: string; policy?: string }>(QUEUE_SETTINGS).filter(
    ({ argument, policy = argument.slice(2) }) => argument !== `x-${policy}` || !DASHED.test(policy),
  );
  expect(odd.map(({ argument }) => argument)).toEqual(['x-quorum-target-group-size']);
});

test('own metrics name their subject first, and their unit last', async ({ api }) => {
  const response = await fetch(`${api.server.managementUrl}/metrics`, { headers: { authorization: basic('guest') } });
  const families = [...(await response.text()).matchAll(/^# TYPE leveret_(\S+) (\w+)$/gm)];
  const subject = /^(alarms|auth|commit|delayed|link|log|messages|queue|store|stream)_/;
  const faults = families.filter(
    ([, name, type]) =>
      !subject.test(name) ||
      !SNAKE_CASE.test(name) ||
      (type === 'counter') !== name.endsWith('_total') ||
      /_(ms|count)(_|$)|_(age|duration|size)$|_(bytes|seconds)_(?!total)/.test(name),
  );
  expect([families.length > 0, faults.map(([line]) => line)]).toEqual([true, []]);
});
