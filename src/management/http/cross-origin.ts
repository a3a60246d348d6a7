import type { MiddlewareHandler } from 'hono';
import { cors } from 'hono/cors';
import type { BrokerSettings } from '../../model/broker-settings.ts';
import type { HttpEnv } from './context.ts';
import { CONSOLE_HEADER } from './request-origin.ts';

/** Lets the pages of the listed origins call the API. A preflight needs no login. */
export function allowOrigins({ corsOrigins, corsMaxAgeSeconds }: BrokerSettings): MiddlewareHandler<HttpEnv> {
  return (context, next) => {
    const origin = context.req.header('origin') ?? '';
    const asked = context.req.header('access-control-request-headers')?.split(',') ?? [];
    // Without the console's header, another page cannot borrow the console's session.
    const allowed = asked.map((name) => name.trim()).filter((name) => name.toLowerCase() !== CONSOLE_HEADER);
    return cors({
      origin: () => (isAllowedOrigin(corsOrigins, origin) ? origin : null),
      credentials: true,
      allowMethods: ['HEAD', 'GET', 'PUT', 'POST', 'DELETE', 'OPTIONS'],
      // Given no names, the library would echo all that were asked for.
      allowHeaders: allowed.length > 0 ? allowed : ['authorization'],
      exposeHeaders: ['Location', 'X-Message-Count'],
      maxAge: corsMaxAgeSeconds,
    })(context, next);
  };
}

export const isAllowedOrigin = (allowed: readonly string[], origin: string | undefined): boolean =>
  Boolean(origin) && allowed.some((listed) => listed === '*' || listed === origin);
