/** Sets and shows the parameters that define links, for a user who may not be an administrator. */
import type { Authorizer } from '../../../broker/auth/authorizer.ts';
import { type Principal, withoutSecret } from '../../../broker/auth/backend.ts';
import { INTERNAL_BACKEND } from '../../../broker/auth/internal-backend.ts';
import { retryWhenAnswered } from '../../../broker/auth/pending-answers.ts';
import { checkName } from '../../../broker/auth/users.ts';
import type { Vhost } from '../../../broker/vhost/vhost.ts';
import type { JsonValue } from '../../../codec/field-values.ts';
import { AmqpError } from '../../../model/errors.ts';
import { type AmqpUri, namesFiles, withoutLogins } from '../../../model/links/amqp-uri.ts';
import { LINK_COMPONENTS, SHOVEL } from '../../../model/links/components.ts';
import { checkLinkParameter } from '../../../model/links/link-parameters.ts';
import { parseShovel } from '../../../model/links/shovel-spec.ts';
import { badRequest } from '../../api/errors.ts';
import type { RequestContext } from '../../api/request-context.ts';
import { type ApiResponse, checkPrecondition, stored } from '../../api/route.ts';
import type { Parameter } from '../../api-types.ts';

/** The logins in a link's URIs would give another policymaker the creator's rights on those brokers. */
export function linkParametersFor({ actor }: RequestContext, { name: vhost, parameters }: Vhost): Parameter[] {
  return LINK_COMPONENTS.flatMap((component) => parameters.of(component)).map(({ component, name, value, creator }) => {
    const mayRead =
      actor.is('administrator') || (creator && actor.isSameUser({ backend: INTERNAL_BACKEND, ...creator }));
    return { vhost, component, name, value: mayRead ? value : withoutLogins(value) };
  });
}

/** The link outlasts the login that made it, and is stored. */
function asCreator(principal: Principal): Principal {
  const { authenticated, expiresAtMs: _expiry, ...lasting } = withoutSecret(principal);
  return { ...lasting, ...(authenticated && { authenticated: asCreator(authenticated) }) };
}

/** Refuses at once what the link would be refused. It is checked again with each message, since permissions change. */
async function checkRights(context: RequestContext, component: string, value: unknown, uris: AmqpUri[]): Promise<void> {
  const { broker, actor, vhost } = context;
  const { principal } = actor;
  if (uris.some(namesFiles) && !actor.is('administrator')) {
    throw badRequest("only an administrator may name the broker's files in a URI");
  }
  const rightsAt = async (end: readonly AmqpUri[]): Promise<Authorizer[]> => {
    const found: Authorizer[] = [];
    for (const { host, vhost: name = component === SHOVEL ? '/' : vhost.name } of end) {
      if (host !== undefined || !principal) continue;
      if (principal.secret !== undefined) {
        throw badRequest(
          'a link cannot ask the directory as its creator; set auth_ldap.other_bind, or give a host and a login',
        );
      }
      const authorizer = broker.vhosts.spec(name) && (await broker.authBackend.authorize(principal, name));
      if (!authorizer) throw badRequest(`user '${principal.name}' has no access to a vhost '${name}'`);
      found.push(authorizer);
    }
    return found;
  };
  if (component !== SHOVEL) return void (await rightsAt(uris));
  const { source, destination } = parseShovel(value);
  for (const rights of await rightsAt(source.uris)) {
    await retryWhenAnswered(() =>
      rights.check('read', source.queue ? 'queue' : 'exchange', source.queue ?? source.exchange ?? ''),
    );
  }
  const exchange = destination.queue ? '' : destination.exchange;
  for (const rights of await rightsAt(destination.uris))
    if (exchange !== undefined) await retryWhenAnswered(() => rights.check('write', 'exchange', exchange));
}

export function checkNotStatic({ control, vhost }: RequestContext, name: string): void {
  if (!control.services.isStaticShovel(vhost, name)) return;
  throw badRequest(`the shovel '${name}' is static; change it in the broker's configuration`);
}

export async function putLinkParameter(
  context: RequestContext,
  component: string,
  value: unknown,
): Promise<ApiResponse> {
  const name = context.param('name');
  checkName('parameter', name);
  if (component === SHOVEL) checkNotStatic(context, name);
  await checkRights(context, component, value, checkLinkParameter(component, name, value)).catch((error) => {
    throw error instanceof AmqpError ? badRequest(error.detail) : error;
  });
  const { parameters } = context.vhost;
  const existed = parameters.get(component, name) !== undefined;
  checkPrecondition(context, existed);
  const creator = context.actor.principal && asCreator(context.actor.principal);
  parameters.set({ component, name, value: value as JsonValue, creator });
  // Without its value, which holds passwords.
  context.audit('Parameter set', { component, parameter: name });
  return stored(existed);
}
