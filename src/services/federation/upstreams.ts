import { compilePattern } from '../../base/pattern.ts';
import type { Vhost } from '../../broker/vhost/vhost.ts';
import { UPSTREAM, UPSTREAM_SET } from '../../model/links/components.ts';
import { parseUpstream, parseUpstreamSet, type UpstreamSpec } from '../../model/links/upstream-spec.ts';
import type { PolicyDefinition } from '../../model/settings.ts';
import type { Creator } from '../../store/metadata/parameters.ts';
import { readStored } from '../links/stored.ts';

export interface Upstream {
  readonly name: string;
  readonly spec: UpstreamSpec;
  readonly creator: Creator | undefined;
}

/** A policy that was stored before its keys had any effect may hold a pattern that does not compile. */
function matcherOf(pattern: string): (name: string) => boolean {
  try {
    const compiled = compilePattern(pattern);
    return (name) => compiled.test(name);
  } catch {
    return () => false;
  }
}

/** The upstreams that a policy names. One that does not exist is passed over, as in RabbitMQ. */
export function upstreamsOf(definition: PolicyDefinition, vhost: Vhost): Upstream[] {
  const { [UPSTREAM]: one, [UPSTREAM_SET]: set, 'federation-upstream-pattern': pattern } = definition;
  const { parameters } = vhost;
  const read = <Result>(component: string, name: string, parse: (value: unknown) => Result): Result | undefined => {
    const parameter = parameters.get(component, name);
    return parameter && readStored(parameter, vhost, () => parse(parameter.value));
  };
  const named = (name: string, overrides = {}): Upstream[] => {
    const spec = read(UPSTREAM, name, parseUpstream);
    return spec ? [{ name, spec: { ...spec, ...overrides }, creator: parameters.get(UPSTREAM, name)?.creator }] : [];
  };
  const those = (isChosen: (name: string) => boolean): Upstream[] =>
    parameters.of(UPSTREAM).flatMap(({ name }) => (isChosen(name) ? named(name) : []));
  if (typeof one === 'string') return named(one);
  if (typeof pattern === 'string') return those(matcherOf(pattern));
  if (set === 'all') return those(() => true);
  const entries = typeof set === 'string' ? read(UPSTREAM_SET, set, parseUpstreamSet) : undefined;
  return (entries ?? []).flatMap(({ upstream, ...overrides }) => named(upstream, overrides));
}
