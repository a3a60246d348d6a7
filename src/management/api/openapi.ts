import { z } from 'zod';
import { PRODUCT_VERSION } from '../../model/product.ts';
import type { ApiRoute } from './route.ts';
import { failure } from './schemas.ts';

function schemaOf(schema: z.ZodType, io: 'input' | 'output'): z.core.JSONSchema.BaseSchema {
  const { $schema, ...described } = z.toJSONSchema(schema, { io, unrepresentable: 'any' });
  return described;
}

const json = (schema: object): object => ({ content: { 'application/json': { schema } } });

function parametersOf({ path, query }: ApiRoute): object[] {
  const segments = [...path.matchAll(/:(\w+)/g)];
  const fields = Object.entries((query && schemaOf(query, 'input').properties) ?? {});
  return [
    ...segments.map(([, name]) => ({ name, in: 'path', required: true, schema: { type: 'string' } })),
    ...fields.map(([name, schema]) => ({ name, in: 'query', schema })),
  ];
}

function operationOf(route: ApiRoute): object {
  const { summary, role, body, answer } = route;
  return {
    summary,
    description: `Needs the tag \`${role}\`, or one that includes it.`,
    parameters: parametersOf(route),
    requestBody: body && json(schemaOf(body, 'input')),
    responses: {
      ...(answer
        ? { 200: { description: 'The answer', ...json(schemaOf(answer, 'output')) } }
        : { '2XX': { description: '201 if something was created, and otherwise 204' } }),
      default: { description: 'A refusal', ...json({ $ref: '#/components/schemas/Failure' }) },
    },
  };
}

export function openApiDocument(routes: readonly ApiRoute[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes.filter(({ localOnly }) => !localOnly)) {
    const path = `/api${route.path.replace(/:(\w+)/g, '{$1}')}`;
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Leveret HTTP API', version: PRODUCT_VERSION },
    security: [{ basic: [] }],
    paths,
    components: {
      securitySchemes: { basic: { type: 'http', scheme: 'basic' } },
      schemas: { Failure: schemaOf(failure, 'output') },
    },
  };
}
