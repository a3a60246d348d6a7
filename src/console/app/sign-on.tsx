import type { VNode } from 'preact';
import type { SignOnFailure, SignOnOffer } from '../lib/api.ts';
import { request } from '../lib/http.ts';
import { param } from '../lib/router.ts';
import { Button } from '../ui/button.tsx';
import { Form } from '../ui/form.tsx';
import { Card } from '../ui/layout.tsx';
import { Notice } from '../ui/notice.tsx';

type Provider = SignOnOffer['providers'][number];

const FAILURES = new Map<string, string>([
  ['refused', "The sign-on did not succeed. The broker's log has the cause."],
  ['no_tag', 'You signed on, but your account has no tag that allows using the console.'],
] satisfies [SignOnFailure, string][]);

async function signOn({ id, portal_url }: Provider): Promise<void> {
  const body = { id, console_url: new URL('.', location.href).href, view: param('sign_on') ? '' : location.hash };
  location.assign(portal_url ?? (await request<{ url: string }>('POST', 'sign-on', body)).url);
}

export function SignOnButtons({ providers }: Pick<SignOnOffer, 'providers'>): VNode {
  const failure = FAILURES.get(param('sign_on'));
  const button = ({ id, label = providers.length > 1 ? id : undefined }: Provider): VNode => (
    <Button type="submit" variant="primary">
      {label ? `Sign on with ${label}` : 'Sign on'}
    </Button>
  );
  return (
    <Card>
      <div class="stack">
        <h1>Log in to the console</h1>
        {failure && <Notice tone="danger">{failure}</Notice>}
        {providers.map((provider) => (
          <Form key={provider.id} onSubmit={() => signOn(provider)} footer={button(provider)} />
        ))}
      </div>
    </Card>
  );
}
