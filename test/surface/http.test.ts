import { createApp } from '../../src/management/http/app.ts';
import { basic, test } from '../management/support.ts';
import { expectPinned, type Surface } from './pinned.ts';

interface Schema {
  properties?: Record<string, Schema>;
  items?: Schema;
  anyOf?: Schema[];
  enum?: string[];
}

interface Operation {
  parameters: { name: string; in: string; schema: Schema }[];
  requestBody?: Content;
  responses: { 200?: Content };
}

type Content = { content: { 'application/json': { schema: Schema } } };

const RATE = /^(.*_details)\.(rate|samples|avg|avg_rate)\b/;

/** Dotted paths, and `path=word` for each choice. A list stands for its items, with or without pages. */
function fieldsOf({ properties = {}, items, anyOf = [], enum: words = [] }: Schema, path = ''): string[] {
  const list = anyOf.find((form) => form.items);
  return [
    ...words.map((word) => `${path}=${word}`),
    ...(items ? [items] : list ? [list] : anyOf).flatMap((inner) => fieldsOf(inner, path)),
    ...Object.entries(properties).flatMap(([name, inner]) => {
      const field = path ? `${path}.${name}` : name;
      return [field, ...fieldsOf(inner, field)];
    }),
  ];
}

const fieldsIn = (content?: Content) => (content ? fieldsOf(content.content['application/json'].schema) : []);

test('every route stays, with its parameters and the fields of its body', async ({ api }) => {
  const { paths } = await api.get('/openapi.json');
  const { routes } = createApp({ control: api.server.node } as never);
  const served = routes.filter(({ method }) => method !== 'ALL');
  expectPinned(
    'routes.txt',
    served.map(({ method, path }) => {
      const operation: Operation | undefined = paths[path.replace(/:(\w+)/g, '{$1}')]?.[method.toLowerCase()];
      const query = operation?.parameters.filter((parameter) => parameter.in === 'query') ?? [];
      const parameters = query.flatMap(({ name, schema }) => [name, ...fieldsOf(schema, name)]);
      return [`${method} ${path}`, [...parameters.map((name) => `?${name}`), ...fieldsIn(operation?.requestBody)]];
    }),
  );
});

test('every answer keeps its fields', async ({ api }) => {
  const paths: Record<string, Record<string, Operation>> = (await api.get('/openapi.json')).paths;
  const answers: Surface = Object.entries(paths).flatMap(([path, operations]) =>
    Object.entries(operations).map(([method, { responses }]): Surface[number] => [
      `${method.toUpperCase()} ${path}`,
      fieldsIn(responses[200]),
    ]),
  );
  // All rates have one shape, which is listed once.
  const inRates = answers.flatMap(([, fields]) => fields.filter((field) => RATE.test(field)));
  expectPinned('answers.txt', [
    ...answers
      .filter(([, fields]) => fields.length > 0)
      .map(([route, fields]): Surface[number] => [route, fields.filter((field) => !RATE.test(field))]),
    ['a rate', inRates.map((field) => field.replace(/^.*_details\./, ''))],
  ]);
});

test('every metric keeps its name, type and labels', async ({ api }) => {
  await api.put('/queues/%2F/orders');
  await api.put('/exchanges/%2F/later', { type: 'x-delayed-message', arguments: { 'x-delayed-type': 'direct' } });
  const response = await fetch(`${api.server.managementUrl}/metrics`, { headers: { authorization: basic('guest') } });
  const families = (await response.text()).split('# TYPE ').slice(1);
  expectPinned(
    'metrics.txt',
    families.map((family) => {
      const labels = [...family.matchAll(/[{,](\w+)="([^"]*)"/g)];
      return [family.split('\n')[0], labels.map(([, name, value]) => (name === 'reason' ? `reason=${value}` : name))];
    }),
  );
});
