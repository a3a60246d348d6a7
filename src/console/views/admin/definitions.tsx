import { Download, Upload } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { vhostNames } from '../../lib/access.ts';
import type { ImportReport } from '../../lib/api.ts';
import { download } from '../../lib/download.ts';
import { path, request } from '../../lib/http.ts';
import { exactJson } from '../../lib/json.ts';
import { visible } from '../../lib/names.ts';
import { vhostScope } from '../../lib/router.ts';
import { refreshAll } from '../../lib/use-resource.ts';
import { Button } from '../../ui/button.tsx';
import { Checkbox, Input, Select, textOf } from '../../ui/fields.tsx';
import { Form } from '../../ui/form.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { Notice } from '../../ui/notice.tsx';
import { LastImport, lastImport } from './import-report.tsx';

function definitionsPath(form: FormData): string {
  const vhost = textOf(form, 'vhost');
  return vhost ? path`definitions/${vhost}` : 'definitions';
}

function ScopeSelect({ label }: { label: string }): VNode {
  const options = [['', 'The whole broker'] as const, ...vhostNames.value];
  return <Select label={label} name="vhost" options={options} initial={vhostScope.value} />;
}

interface Notes {
  readonly left_out?: readonly string[];
  readonly needs_plugins?: readonly string[];
}

/** Resolves with what there is to say of the file. */
async function exportFile(form: FormData): Promise<string[]> {
  const vhost = textOf(form, 'vhost');
  const definitions = await request<Notes>('GET', `${definitionsPath(form)}?for_rabbitmq=${form.has('for-rabbitmq')}`);
  const scope = vhost ? `vhost-${encodeURIComponent(vhost).replaceAll('%', '_')}` : 'broker';
  download(new Blob([exactJson(definitions, 2)], { type: 'application/json' }), `definitions-${scope}.json`);
  const { left_out: leftOut = [], needs_plugins: plugins = [] } = definitions;
  return [
    ...leftOut.map((entry) => `Left out of ${entry}`),
    ...plugins.map((name) => `RabbitMQ needs the plugin ${name}`),
  ];
}

function Export(): VNode {
  const [notes, setNotes] = useState<readonly string[]>([]);
  const footer = (
    <div class="row">
      <Button type="submit" icon={Download}>
        Download
      </Button>
    </div>
  );
  return (
    <Form onSubmit={(form) => exportFile(form).then(setNotes)} footer={footer}>
      <p class="muted">The file holds the logins of links, and that of the whole broker the users’ password hashes.</p>
      <ScopeSelect label="Export from" />
      <Checkbox label="Leave out what RabbitMQ would refuse" name="for-rabbitmq" />
      {notes.length > 0 && (
        <Notice tone="warning">
          <ul>
            {notes.map((note) => (
              <li key={note}>{visible(note)}</li>
            ))}
          </ul>
        </Notice>
      )}
    </Form>
  );
}

async function importFile(form: FormData): Promise<void> {
  lastImport.value = undefined;
  lastImport.value = await request<ImportReport>('POST', `${definitionsPath(form)}?report=true`, form.get('file'));
  refreshAll();
}

function Import(): VNode {
  const footer = (
    <div class="row">
      <Button type="submit" variant="primary" icon={Upload}>
        Import
      </Button>
    </div>
  );
  return (
    <Form onSubmit={importFile} footer={footer}>
      <p class="muted">
        Users, permissions and policies of the same name are replaced. An invalid file changes nothing.
      </p>
      <ScopeSelect label="Import into" />
      <Input label="File" name="file" type="file" accept=".json,application/json" required />
      <LastImport />
    </Form>
  );
}

export function Definitions(): VNode {
  return (
    <Page title="Definitions" description="Vhosts, users, queues, exchanges, bindings and policies, without messages.">
      <div class="columns">
        <Card title="Export">
          <div class="card-body">
            <Export />
          </div>
        </Card>
        <Card title="Import">
          <div class="card-body">
            <Import />
          </div>
        </Card>
      </div>
    </Page>
  );
}
