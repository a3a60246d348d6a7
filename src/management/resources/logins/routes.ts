import type { z } from 'zod';
import type { Access, Authorizer } from '../../../broker/auth/authorizer.ts';
import { type Credentials, isLoopback, type Login, nameInLog } from '../../../broker/auth/backend.ts';
import { retryWhenAnswered } from '../../../broker/auth/pending-answers.ts';
import { Actor } from '../../api/actor.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiRoute, route } from '../../api/route.ts';
import type { LoginTrial } from '../../api-types.ts';
import * as schemas from './schemas.ts';

type Trial = z.infer<typeof schemas.trial>;
type Resources = LoginTrial['vhosts'][number]['resources'];

/** Logs in as a client would, with the same throttle, but opens nothing. */
function tryLogin({ broker }: RequestContext, { username, password, from: host }: Trial): Promise<Login> {
  const credentials: Credentials =
    password === undefined ? { kind: 'certificate', username } : { kind: 'password', username, password };
  return broker.logins.logIn(credentials, { host, isLocal: isLoopback(host) });
}

function askAbout({ queue, exchange, routing_key: key }: Trial, authorizer: Authorizer): Resources {
  const accesses: Access[] = ['configure', 'write', 'read'];
  const resources: Resources = [];
  for (const [resource, name] of [
    ['queue', queue],
    ['exchange', exchange],
  ] as const) {
    if (name === undefined) continue;
    resources.push({ resource, name, allowed: accesses.filter((access) => authorizer.allows(access, resource, name)) });
  }
  if (exchange === undefined || key === undefined) return resources;
  const allowed = (['write', 'read'] as const).filter(
    (access) => authorizer.allows(access, 'exchange', exchange) && authorizer.allowsTopic(access, exchange, key),
  );
  return [...resources, { resource: 'topic', name: key, allowed }];
}

export const LOGIN_ROUTES: readonly ApiRoute[] = [
  route('POST /auth/try-login', {
    summary: 'Try a login, and show which backend answers and with what rights',
    role: 'administrator',
    body: schemas.trial,
    answer: schemas.trialResult,
    async handle(context): Promise<LoginTrial> {
      const { broker, body } = context;
      const specs =
        body.vhost === undefined
          ? broker.vhosts.specs()
          : [context.found(broker.vhosts.spec(body.vhost), `vhost '${body.vhost}'`)];
      const login = await tryLogin(context, body);
      context.audit('Login tried', { targetUser: nameInLog(body.username), accepted: 'principal' in login });
      if ('refusal' in login) return { accepted: false, refusals: [login.refusal], vhosts: [] };
      const { principal, earlierRefusals = [] } = login;
      const actor = await Actor.authorize(
        principal,
        broker.authBackend,
        specs.map(({ name }) => name),
      );
      const vhosts = [...actor.authorizers].map(async ([vhost, authorizer]) => ({
        vhost,
        patterns: authorizer.patterns?.(),
        resources: await retryWhenAnswered(() => askAbout(body, authorizer)),
      }));
      return {
        accepted: true,
        refusals: [...earlierRefusals],
        user: principal.name,
        authenticated_by: (principal.authenticated ?? principal).backend,
        backend: principal.backend,
        tags: principal.tags,
        expires_at: principal.expiresAtMs,
        vhosts: await Promise.all(vhosts),
      };
    },
  }),
];
