import type { VNode } from 'preact';
import type { Session, SignOnOffer } from '../lib/api.ts';
import { logoutReason, request, session } from '../lib/http.ts';
import { useResource } from '../lib/use-resource.ts';
import { Button } from '../ui/button.tsx';
import { Input } from '../ui/fields.tsx';
import { Form } from '../ui/form.tsx';
import { Card } from '../ui/layout.tsx';
import { Notice } from '../ui/notice.tsx';
import { LastImport } from '../views/admin/import-report.tsx';
import { Brand } from './brand.tsx';
import { SignOnButtons } from './sign-on.tsx';

async function logIn(form: FormData): Promise<void> {
  session.value = await request<Session>('POST', 'session', Object.fromEntries(form));
  logoutReason.value = undefined;
}

export function Login(): VNode {
  const { data: offer, error } = useResource<SignOnOffer>('sign-on');
  const providers = offer?.providers ?? [];
  const submit = (
    <Button type="submit" variant="primary">
      Log in
    </Button>
  );
  return (
    <>
      <Brand sizePx={40} />
      {logoutReason.value && (
        <>
          <Notice tone="warning">
            <strong>You were logged out.</strong> {logoutReason.value}
          </Notice>
          <LastImport />
        </>
      )}
      {providers.length > 0 && <SignOnButtons providers={providers} />}
      {(offer ? offer.passwords || providers.length === 0 : error) && (
        <Card>
          <Form onSubmit={logIn} footer={submit}>
            {providers.length === 0 && <h1>Log in to the console</h1>}
            <Input label="Username" name="username" autocomplete="username" required autofocus />
            <Input label="Password" name="password" type="password" autocomplete="current-password" />
          </Form>
        </Card>
      )}
    </>
  );
}
