import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { type VhostState, vhostStates } from '../lib/access.ts';
import type { Session } from '../lib/api.ts';
import { clockTime } from '../lib/format.ts';
import { lostSinceMs, session } from '../lib/http.ts';
import { useResource } from '../lib/use-resource.ts';
import { Button } from '../ui/button.tsx';
import { closeDialog, DialogHost } from '../ui/dialog.tsx';
import { Notice } from '../ui/notice.tsx';
import { DownVhosts } from '../ui/scope.tsx';
import { ToastHost } from '../ui/toast.tsx';
import { Login } from './login.tsx';
import { CurrentView } from './sections.tsx';
import { Sidebar } from './sidebar.tsx';

function LostBroker(): VNode | null {
  if (lostSinceMs.value === undefined) return null;
  return (
    <Notice tone="danger">
      <strong>The broker is not answering.</strong> Nothing has been heard from it since {clockTime(lostSinceMs.value)}.
      The console keeps trying.
    </Notice>
  );
}

function Shell(): VNode {
  const { data: vhosts } = useResource<VhostState[]>('vhosts?columns=name,cluster_state');
  useEffect(() => {
    if (JSON.stringify(vhosts) !== JSON.stringify(vhostStates.value)) vhostStates.value = vhosts;
  }, [vhosts]);
  useEffect(() => closeDialog, []);

  return (
    <div class="shell">
      <div class="skip-link">
        <Button onClick={() => document.querySelector('main')?.focus()}>Skip to content</Button>
      </div>
      <Sidebar />
      <main class="stack" tabIndex={-1} data-stale={lostSinceMs.value !== undefined}>
        <LostBroker />
        <DownVhosts />
        <CurrentView />
      </main>
      <DialogHost />
    </div>
  );
}

export function App(): VNode {
  // Asking again and again notices changed permissions, and a lost broker behind a view that holds still.
  const { data } = useResource<Session>(session.value === null ? undefined : 'session');
  useEffect(() => {
    if (data && JSON.stringify(data) !== JSON.stringify(session.value)) session.value = data;
  }, [data]);

  const entrance = <main class="login stack">{session.value === null ? <Login /> : <LostBroker />}</main>;
  return (
    <>
      {session.value ? <Shell /> : entrance}
      <ToastHost />
    </>
  );
}
