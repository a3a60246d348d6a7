import { ChevronRight } from 'lucide-preact';
import { type ComponentChildren, Fragment, type VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { say, visible } from '../lib/names.ts';
import { href, listHref, param, route } from '../lib/router.ts';
import type { Tone } from './badge.tsx';

interface Parent {
  readonly children?: ComponentChildren;
}

interface PageProps extends Parent {
  readonly title: string;
  readonly description?: ComponentChildren;
  /** For the page of one object: the list that it is in, and its vhost. */
  readonly within?: { readonly list: string; readonly vhost?: string };
  readonly badges?: ComponentChildren;
  readonly actions?: ComponentChildren;
}

export function Page({ title, description, within, badges, actions, children }: PageProps): VNode {
  useEffect(() => {
    document.title = say`${title} · Leveret`;
  }, [title]);
  return (
    <div class="page stack">
      <header class="page-heading">
        <div>
          {within && (
            <nav class="breadcrumb" aria-label="Breadcrumb">
              <a class="link" href={listHref(within.list.toLowerCase())}>
                {within.list}
              </a>
              <ChevronRight />
              {within.vhost && say`vhost ${within.vhost}`}
            </nav>
          )}
          <div class="row">
            <h1>{visible(title)}</h1>
            {badges}
          </div>
          {description && <p>{description}</p>}
        </div>
        <div class="row">{actions}</div>
      </header>
      {children}
    </div>
  );
}

interface TabsProps {
  /** A panel that is `false` has no tab. */
  readonly panels: Readonly<Record<string, VNode | false>>;
  /** Controls that belong to the first panel. */
  readonly aside: VNode;
}

/** Shows the panel that the URL's `tab` names, or the first. */
export function Tabs({ panels, aside }: TabsProps): VNode {
  const tabs = Object.entries(panels).filter(([, panel]) => panel);
  const [current, panel] = tabs.find(([label]) => label.toLowerCase() === param('tab')) ?? tabs[0] ?? [];
  return (
    <>
      <nav class="tabs" aria-label="Sections">
        {tabs.map(([label]) => (
          <a
            key={label}
            class="tab"
            href={href(route.value.segments, { tab: label.toLowerCase() })}
            aria-current={label === current ? 'page' : undefined}
          >
            {label}
          </a>
        ))}
        {current === tabs[0]?.[0] && aside}
      </nav>
      <Fragment key={current}>{panel}</Fragment>
    </>
  );
}

export function Card({ title, actions, children }: Parent & { title?: string; actions?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title}>
      {title && (
        <header class="row">
          <h2>{title}</h2>
          <div class="row">{actions}</div>
        </header>
      )}
      {children}
    </section>
  );
}

export function Stats({ children }: Parent): VNode {
  return <dl class="card stats">{children}</dl>;
}

export function Stat({ label, note, children }: Parent & { label: string; note?: string }): VNode {
  return (
    <div>
      <dt>{label}</dt>
      <dd>
        {children}
        <small>{note}</small>
      </dd>
    </div>
  );
}

export type Fact = readonly [label: string, value: ComponentChildren];

/** Labelled values. Those that are absent are left out. */
export function Facts({ facts }: { facts: readonly Fact[] }): VNode {
  return (
    <dl class="facts">
      {facts
        .filter(([, value]) => value !== undefined && value !== null && value !== false)
        .map(([label, value]) => (
          <Fragment key={label}>
            <dt>{visible(label)}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}

export function FactsCard({ title, facts }: { title: string; facts: readonly Fact[] }): VNode {
  return (
    <Card title={title}>
      <div class="card-body">
        <Facts facts={facts} />
      </div>
    </Card>
  );
}

/** How near a resource is to its limit, which a `share` of 1 reaches. */
export function Meter({ label, share, children }: Parent & { label: string; share: number }): VNode {
  const tone: Tone = share >= 1 ? 'danger' : share >= 0.8 ? 'warning' : 'good';
  return (
    <div class="meter" data-tone={tone}>
      <div class="row">
        <span>{label}</span>
        <span class="muted">{children}</span>
      </div>
      <div class="track">
        <div class="fill" style={{ width: `${Math.min(share, 1) * 100}%` }} />
      </div>
    </div>
  );
}
