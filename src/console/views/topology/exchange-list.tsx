import type { VNode } from 'preact';
import type { Exchange } from '../../lib/api.ts';
import { scoped } from '../../lib/paths.ts';
import { Key, ObjectLink, rateColumn, vhostColumn } from '../../ui/cells.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { PagedList } from '../../ui/lists.tsx';
import { EmptyInScope } from '../../ui/scope.tsx';
import { DeclareButton } from './declare.tsx';
import { Features } from './features.tsx';

export function ExchangeList(): VNode {
  return (
    <Page title="Exchanges" actions={<DeclareButton kind="exchange" />}>
      <Card>
        <PagedList<Exchange>
          path={scoped('exchanges')}
          search="Search exchanges"
          rowKey={({ vhost, name }) => [vhost, name]}
          empty={<EmptyInScope title="No exchanges">Exchanges live in a vhost.</EmptyInScope>}
          columns={[
            { title: 'Name', sort: 'name', cell: (exchange) => <ObjectLink kind="exchange" {...exchange} /> },
            vhostColumn(),
            { title: 'Type', sort: 'type', cell: ({ type }) => type },
            { title: 'Features', cell: (exchange) => <Features of={exchange} /> },
            { title: 'Policy', sort: 'policy', cell: ({ policy }) => <Key>{policy}</Key> },
            rateColumn('In', 'publish_in'),
            rateColumn('Out', 'publish_out'),
          ]}
        />
      </Card>
    </Page>
  );
}
