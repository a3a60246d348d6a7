import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Message } from '../../lib/api.ts';
import { bytes } from '../../lib/format.ts';
import { Segmented } from '../../ui/button.tsx';
import { formatJson, hexDump } from './body-text.ts';

// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what gives away a binary body that is valid UTF-8.
const CONTROL_CHARACTER = /[\0-\x08\x0e-\x1a]/;

export const isBinary = ({ payload, payload_encoding }: Message): boolean =>
  payload_encoding === 'base64' || CONTROL_CHARACTER.test(payload);

function bytesOf({ payload, payload_encoding }: Message): Uint8Array {
  if (payload_encoding === 'string') return new TextEncoder().encode(payload);
  return Uint8Array.from(atob(payload), (character) => character.charCodeAt(0));
}

/** A message's body as formatted JSON, text or hex: at first, the best that it allows. */
export function Body({ message }: { message: Message }): VNode {
  const content = useMemo(() => bytesOf(message), [message]);
  const json = useMemo(() => (isBinary(message) ? undefined : formatJson(message.payload)), [message]);
  const [view, setView] = useState(json ? 'JSON' : isBinary(message) ? 'Hex' : 'Text');
  const cut = content.length < message.payload_bytes;

  return (
    <section class="body" aria-label="Body">
      <header class="row">
        <span class="muted">
          {cut && `The first ${bytes(content.length)} of `}
          {bytes(message.payload_bytes)}
        </span>
        <Segmented
          label="Show as"
          options={[...(json ? ['JSON'] : []), 'Text', 'Hex']}
          value={view}
          onChange={setView}
        />
      </header>
      <pre data-view={view}>
        {view === 'Hex' && hexDump(content)}
        {view === 'Text' && new TextDecoder().decode(content)}
        {view === 'JSON' &&
          json?.map(({ kind, text }, index) => (
            <span key={index} class={kind}>
              {text}
            </span>
          ))}
      </pre>
    </section>
  );
}
