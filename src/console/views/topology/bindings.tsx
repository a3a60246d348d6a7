import { Link2, Unlink } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { may } from '../../lib/access.ts';
import type { Binding, Exchange, Impact, ObjectKind } from '../../lib/api.ts';
import { create, path, request } from '../../lib/http.ts';
import { say } from '../../lib/names.ts';
import { exchangePath, type Named, queuePath } from '../../lib/paths.ts';
import { Button } from '../../ui/button.tsx';
import { Entries, Key, ObjectLink } from '../../ui/cells.tsx';
import { confirmLoss } from '../../ui/confirm.tsx';
import { FormDialog, openDialog } from '../../ui/dialog.tsx';
import { EntriesEditor, entriesOf, type Suggestion } from '../../ui/entries-editor.tsx';
import { Input, textOf } from '../../ui/fields.tsx';
import { Card } from '../../ui/layout.tsx';
import { List, PagedList } from '../../ui/lists.tsx';
import { NameInput, ObjectFields } from '../../ui/name-input.tsx';
import { Empty } from '../../ui/notice.tsx';
import type { Column } from '../../ui/table.tsx';
import { missingText } from './features.tsx';
import { lostExchanges } from './impact.ts';

type Ends = Pick<Binding, 'vhost' | 'source' | 'destination' | 'destination_type'>;

const MATCH: Suggestion = { key: 'x-match', label: 'Header match', type: 'string', placeholder: 'all, any' };

const endsPath = ({ vhost, source, destination, destination_type }: Ends): string =>
  path`bindings/${vhost}/e/${source}/${destination_type.charAt(0)}/${destination}`;

const keyOf = (binding: Binding): string => endsPath(binding) + path`/${binding.properties_key}`;

/** The children are the fields for the ends that `known` lacks. */
function BindDialog({ known, children }: { known: Partial<Ends>; children: ComponentChildren }): VNode {
  async function bind(form: FormData): Promise<string> {
    const ends = { ...Object.fromEntries(form), ...known } as Ends;
    const binding = { routing_key: textOf(form, 'routing_key'), arguments: entriesOf(form, 'arguments') };
    await create(endsPath(ends), binding, 'This binding exists already.', 'POST');
    return say`Bound ${ends.destination} to ${ends.source}.`;
  }
  return (
    <FormDialog
      title={known.source ? say`Bind to ${known.source}` : say`Bind ${known.destination ?? ''}`}
      action="Bind"
      onSubmit={bind}
    >
      {children}
      <Input label="Routing key" name="routing_key" help="On a topic exchange, * is one word and # any number." />
      <EntriesEditor label="Arguments" name="arguments" suggestions={[MATCH]} />
    </FormDialog>
  );
}

function BindButton({ dialog }: { dialog: VNode }): VNode {
  return (
    <Button icon={Link2} onClick={() => openDialog(dialog)}>
      Add binding
    </Button>
  );
}

function UnbindButton({ binding }: { binding: Binding }): VNode | null {
  const { vhost, source, destination, routing_key } = binding;
  if (source === '' || !may('read', { vhost, name: source }) || !may('write', { vhost, name: destination }))
    return null;
  const confirm = (): void =>
    confirmLoss<Impact>({
      title: 'Remove this binding?',
      action: 'Unbind',
      path: `${keyOf(binding)}/impact`,
      loss: (impact) => [
        say`${destination} will no longer get the messages of ${source} that match “${routing_key}”.`,
        ...lostExchanges(impact),
      ],
      run: () => request('DELETE', keyOf(binding)).then(() => say`Unbound ${destination} from ${source}.`),
    });
  return (
    <Button variant="quiet" icon={Unlink} onClick={confirm}>
      Unbind
    </Button>
  );
}

const RULE_COLUMNS: readonly Column<Binding>[] = [
  { title: 'Routing key', cell: ({ routing_key }) => <Key>{routing_key}</Key> },
  { title: 'Arguments', kind: 'prose', cell: (binding) => <Entries of={binding.arguments} /> },
  { title: 'Actions', kind: 'actions', cell: (binding) => <UnbindButton binding={binding} /> },
];

export function IncomingBindings({ kind, ...object }: Named & { kind: ObjectKind }): VNode {
  const { vhost, name } = object;
  const dialog = (
    <BindDialog known={{ vhost, destination: name, destination_type: kind }}>
      <NameInput label="From exchange" name="source" kind="exchange" vhost={vhost} required />
    </BindDialog>
  );
  // An exchange's page spends its one pager on the outgoing bindings.
  const Rows = kind === 'queue' ? PagedList : List;
  return (
    <Card title="Receives from" actions={may('write', object) && <BindButton dialog={dialog} />}>
      <Rows<Binding>
        path={kind === 'queue' ? `${queuePath(object)}/bindings` : `${exchangePath(object)}/bindings/destination`}
        rowKey={keyOf}
        empty={<Empty title="No exchange routes here">Add a binding to receive another exchange’s messages.</Empty>}
        columns={[
          { title: 'Exchange', cell: ({ source }) => <ObjectLink kind="exchange" vhost={vhost} name={source} /> },
          ...RULE_COLUMNS,
        ]}
      />
    </Card>
  );
}

function fateWithoutBindings({ effective_settings: settings }: Exchange): string {
  const alternate = settings.find(({ name }) => name === 'alternate-exchange');
  if (!alternate) return 'Messages published here reach no queue. Add a binding.';
  if (alternate.missing)
    return `Messages published here are meant for its alternate exchange. ${missingText(alternate.value)}`;
  return say`Messages published here go to its alternate exchange, ${String(alternate.value)}.`;
}

export function OutgoingBindings({ exchange }: { exchange: Exchange }): VNode {
  const { vhost, name } = exchange;
  const dialog = (
    <BindDialog known={{ vhost, source: name }}>
      <ObjectFields label="Destination" kindField="destination_type" nameField="destination" vhost={vhost} />
    </BindDialog>
  );
  return (
    <Card title="Routes to" actions={may('read', exchange) && <BindButton dialog={dialog} />}>
      <PagedList<Binding>
        path={`${exchangePath(exchange)}/bindings/source`}
        rowKey={keyOf}
        empty={<Empty title="Nothing is bound">{fateWithoutBindings(exchange)}</Empty>}
        columns={[
          {
            title: 'Destination',
            cell: (binding) => <ObjectLink kind={binding.destination_type} vhost={vhost} name={binding.destination} />,
          },
          { title: 'Kind', cell: ({ destination_type }) => <span class="muted">{destination_type}</span> },
          ...RULE_COLUMNS,
        ]}
      />
    </Card>
  );
}
