import { Download, Upload } from 'lucide-preact';
import type { VNode } from 'preact';
import { vhostNames } from '../../lib/access.ts';
import type { ImportReport } from '../../lib/api.ts';
import { download } from '../../lib/download.ts';
import { path, request } from '../../lib/http.ts';
import { exactJson } from '../../lib/json.ts';
import { vhostScope } from '../../lib/router.ts';
import { refreshAll } from '../../lib/use-resource.ts';
import { Button } from '../../ui/button.tsx';
import { Input, Select, textOf } from '../../ui/fields.tsx';
import { Form } from '../../ui/form.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { LastImport, lastImport } from './import-report.tsx';

function definitionsPath(form: FormData): string {
  const vhost = textOf(form, 'vhost');
  return vhost ? path`definitions/${vhost}` : 'definitions';
}

function ScopeSelect({ label }: { label: string }): VNode {
  const options = [['', 'The whole broker'] as const, ...vhostNames.value];
  return <Select label={label} name="vhost" options={options} initial={vhostScope.value} />;
}

async function exportFile(form: FormData): Promise<void> {
  const vhost = textOf(form, 'vhost');
  const definitions = await request<unknown>('GET', definitionsPath(form));
  const scope = vhost ? `vhost-${encodeURIComponent(vhost).replaceAll('%', '_')}` : 'broker';
  download(new Blob([exactJson(definitions, 2)], { type: 'application/json' }), `definitions-${scope}.json`);
}

function Export(): VNode {
  const footer = (
    <div class="row">
      <Button type="submit" icon={Download}>
        Download
      </Button>
    </div>
  );
  return (
    <Form onSubmit={exportFile} footer={footer}>
      <p class="muted">RabbitMQ imports this file too. That of the whole broker holds the users’ password hashes.</p>
      <ScopeSelect label="Export from" />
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
