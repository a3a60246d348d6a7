import { z } from 'zod';
import type { AttemptCounts, LoginAttempts } from '../../../broker/auth/attempts.ts';
import { found } from '../../api/errors.ts';
import { type ApiRoute, route, scatterGather } from '../../api/route.ts';
import * as schemas from './schemas.ts';

const figuresOf = ({ succeeded, failed }: AttemptCounts): object => ({
  auth_attempts: succeeded + failed,
  auth_attempts_failed: failed,
  auth_attempts_succeeded: succeeded,
});

/** A route that the node in its path carries out. */
const atNode = (
  name: ApiRoute['name'],
  spec: Pick<ApiRoute, 'summary' | 'role' | 'answer'>,
  act: (attempts: LoginAttempts) => unknown,
): ApiRoute =>
  scatterGather(name, {
    ...spec,
    share: (context) => (context.fitsNode(context.nodeName) ? [{ answer: act(context.broker.logins.attempts) }] : []),
    merge: (shares) => found(shares.flat()[0]).answer,
  });

export const LOGIN_ATTEMPT_ROUTES: readonly ApiRoute[] = [
  atNode(
    'GET /auth/attempts/:node',
    { summary: "Count a node's logins by protocol", role: 'monitoring', answer: z.array(schemas.loginAttempts) },
    ({ byProtocol }) => [...byProtocol].map(([protocol, counts]) => ({ protocol, ...figuresOf(counts) })),
  ),
  atNode(
    'GET /auth/attempts/:node/source',
    {
      summary: "Count a node's logins by address and user, while that is tracked",
      role: 'monitoring',
      answer: z.array(schemas.loginAttempts.extend({ remote_address: z.string(), username: z.string() })),
    },
    ({ bySource }) =>
      [...bySource.values()].map(({ host, username, protocol, ...counts }) => ({
        remote_address: host,
        username,
        protocol,
        ...figuresOf(counts),
      })),
  ),
  ...['', '/source'].map((suffix) =>
    atNode(
      `DELETE /auth/attempts/:node${suffix}`,
      { summary: "Reset a node's counts of logins. The metrics go on rising", role: 'administrator' },
      ({ byProtocol, bySource }) => {
        byProtocol.clear();
        bySource.clear();
      },
    ),
  ),
  route('PUT /node/login-tracking', {
    summary: 'Start or stop counting logins by address and user, until the next start',
    role: 'administrator',
    body: z.object({ enabled: z.boolean() }),
    handle(context) {
      context.broker.logins.attempts.tracksSources = context.body.enabled;
      context.audit('Tracking of login sources set', context.body);
    },
  }),
];
