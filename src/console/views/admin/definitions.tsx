import { Download, Upload } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { vhostNames } from '../../lib/access.ts';
import type { ImportReport } from '../../lib/api.ts';
import { path, request } from '../../lib/http.ts';
import { vhostScope } from '../../lib/router.ts';
import { refreshAll } from '../../lib/use-resource.ts';
import { Button } from '../../ui/button.tsx';
import { Input, Select, textOf } from '../../ui/fields.tsx';
import { Form } from '../../ui/form.tsx';
import { Card, Page } from '../../ui/layout.tsx';
import { Notice } from '../../ui/notice.tsx';

function definitionsPath(form: FormData): string {
  const vhost = textOf(form, 'vhost');
  return vhost ? path`definitions/${vhost}` : 'definitions';
}

function ScopeSelect({ label }: { label: string }): VNode {
  const options = [['', 'The whole broker'] as const, ...vhostNames.value];
  return <Select label={label} name="vhost" options={options} initial={vhostScope.value} />;
}

/** A plain link would lack the header that the session needs, so the file is fetched and then handed over. */
async function download(form: FormData): Promise<void> {
  const definitions = await request<unknown>('GET', definitionsPath(form));
  const url = URL.createObjectURL(new Blob([JSON.stringify(definitions, null, 2)], { type: 'application/json' }));
  Object.assign(document.createElement('a'), { href: url, download: 'definitions.json' }).click();
  URL.revokeObjectURL(url);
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
    <Form onSubmit={download} footer={footer}>
      <p class="muted">RabbitMQ imports this file too. That of the whole broker holds the users’ password hashes.</p>
      <ScopeSelect label="Export from" />
    </Form>
  );
}

function Report({ report: { skipped } }: { report: ImportReport }): VNode {
  if (skipped.length === 0) return <Notice tone="good">Everything was imported.</Notice>;
  return (
    <Notice tone="warning">
      Imported, except for:
      <ul>
        {skipped.map(({ kind, name, reason }, index) => (
          <li key={index}>
            <strong>
              {kind} {name}:
            </strong>{' '}
            {reason}
          </li>
        ))}
      </ul>
    </Notice>
  );
}

function Import(): VNode {
  const [report, setReport] = useState<ImportReport>();
  async function upload(form: FormData): Promise<void> {
    setReport(undefined);
    const answer = await request<ImportReport | undefined>('POST', definitionsPath(form), form.get('file'));
    setReport(answer ?? { skipped: [] });
    refreshAll();
  }
  const footer = (
    <div class="row">
      <Button type="submit" variant="primary" icon={Upload}>
        Import
      </Button>
    </div>
  );
  return (
    <Form onSubmit={upload} footer={footer}>
      <p class="muted">
        Users, permissions and policies of the same name are replaced. An invalid file changes nothing.
      </p>
      <ScopeSelect label="Import into" />
      <Input label="File" name="file" type="file" accept=".json,application/json" required />
      {report && <Report report={report} />}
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
