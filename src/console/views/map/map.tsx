import { Search, X } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { vhostNames } from '../../lib/access.ts';
import type { ObjectKind, Topology } from '../../lib/api.ts';
import { path } from '../../lib/http.ts';
import { say, visible } from '../../lib/names.ts';
import { navigate, vhostScope, withQuery } from '../../lib/router.ts';
import { useResource } from '../../lib/use-resource.ts';
import { Button } from '../../ui/button.tsx';
import { ObjectLink } from '../../ui/cells.tsx';
import { FormDialog, openDialog } from '../../ui/dialog.tsx';
import { textOf } from '../../ui/fields.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { Loaded } from '../../ui/loaded.tsx';
import { ObjectFields } from '../../ui/name-input.tsx';
import { Empty, Notice } from '../../ui/notice.tsx';
import { busiestExchange, type Focus, focusHref, focusInUrl } from './focus.ts';
import { Tracer } from './tracer.tsx';

function FindDialog({ vhost }: { vhost: string }): VNode {
  async function show(form: FormData): Promise<string> {
    navigate(focusHref({ kind: textOf(form, 'kind') as ObjectKind, name: textOf(form, 'name') }));
    return '';
  }
  return (
    <FormDialog title="Find on the map" action="Show" onSubmit={show}>
      <ObjectFields label="Name" kindField="kind" nameField="name" vhost={vhost} />
    </FormDialog>
  );
}

function VhostMap({ vhost }: { vhost: string }): VNode {
  // Where the whole vhost is too large to draw, this stands in for it.
  const [centre, setCentre] = useState<Focus>();
  const chosen = focusInUrl();
  const focus = chosen ?? centre;
  const resource = useResource<Topology>(withQuery(path`topology/${vhost}`, focus ? { [focus.kind]: focus.name } : {}));
  const { data } = resource;
  useEffect(() => {
    if (!focus && data?.truncated) setCentre(busiestExchange(data) ?? data.nodes[0]);
  }, [data]);

  const description = focus ? (
    <>
      Around the {focus.kind} <ObjectLink kind={focus.kind} vhost={vhost} name={focus.name} /> in vhost {visible(vhost)}
      .{centre && ' The vhost is too large to draw whole.'}
    </>
  ) : (
    say`How messages flow through vhost ${vhost}. Choose an object to see only what is around it.`
  );
  const actions = (
    <>
      {chosen && !centre && (
        <Button icon={X} onClick={() => navigate(focusHref())}>
          Whole vhost
        </Button>
      )}
      <Button icon={Search} onClick={() => openDialog(<FindDialog vhost={vhost} />)}>
        Find
      </Button>
    </>
  );
  return (
    <Page title="Map" description={description} actions={actions}>
      {focus && data?.truncated && <Notice tone="info">Only the nearest {data.nodes.length} objects are drawn.</Notice>}
      <Loaded resource={resource}>
        {(topology) =>
          topology.nodes.length > 0 ? (
            <Tracer vhost={vhost} topology={topology} focus={focus} />
          ) : (
            <Card>
              <Empty title="Nothing to draw yet">Create an exchange and a queue, and bind them.</Empty>
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}

export function TopologyMap(): VNode {
  const vhost = vhostScope.value || vhostNames.value[0];
  return vhost ? <VhostMap key={vhost} vhost={vhost} /> : <Page title="Map" description="You may open no vhost." />;
}
