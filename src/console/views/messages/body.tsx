import { Download } from 'lucide-preact';
import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Message } from '../../lib/api.ts';
import { download } from '../../lib/download.ts';
import { count, plural } from '../../lib/format.ts';
import { CONTROL_CHARACTER, fromBase64 } from '../../lib/names.ts';
import { Button, IconButton, Segmented } from '../../ui/button.tsx';
import { toast } from '../../ui/toast.tsx';
import { formatJson, hexDump, type Token } from './body-text.ts';

type Content = Omit<Message, 'redelivered' | 'message_count'>;

/** An element for each token of a larger body would freeze the page. */
const MAX_COLOURED_TOKENS = 30_000;

export const isBinary = ({ payload, payload_encoding }: Content): boolean =>
  payload_encoding === 'base64' || CONTROL_CHARACTER.test(payload);

const bytesOf = ({ payload, payload_encoding }: Content): Uint8Array<ArrayBuffer> =>
  payload_encoding === 'string' ? new TextEncoder().encode(payload) : fromBase64(payload);

function coloured(tokens: readonly Token[]): VNode[] | string {
  if (tokens.length > MAX_COLOURED_TOKENS) return tokens.map(({ text }) => text).join('');
  return tokens.map(({ kind, text }, index) => (
    <span key={index} class={kind}>
      {text}
    </span>
  ));
}

interface BodyProps {
  /** Its payload may be cut. */
  readonly listed: Content;
  readonly readWhole: () => Promise<Content>;
  readonly fileName: string;
}

/** A message's body as formatted JSON, text or hex: at first, the best that it allows. */
export function Body({ listed, readWhole, fileName }: BodyProps): VNode {
  const [message, setMessage] = useState(listed);
  const content = useMemo(() => bytesOf(message), [message]);
  const json = useMemo(() => (isBinary(message) ? undefined : formatJson(message.payload)), [message]);
  const [chosenView, setView] = useState<string>();
  const view = chosenView ?? (json ? 'JSON' : isBinary(message) ? 'Hex' : 'Text');
  const shown = useMemo(() => {
    if (view === 'Hex') return hexDump(content);
    return view === 'JSON' && json ? coloured(json) : new TextDecoder('utf-8', { ignoreBOM: true }).decode(content);
  }, [message, view]);
  const cut = content.length < message.payload_bytes;

  const withWhole = (use: (whole: Content) => void) => (): void => {
    (cut ? readWhole() : Promise.resolve(message)).then(use, (error: Error) => toast(error.message));
  };
  const save = (whole: Content): void =>
    download(new Blob([bytesOf(whole)]), `${fileName}.${isBinary(whole) ? 'bin' : 'txt'}`);

  return (
    <section class="body" aria-label="Body">
      <header class="row">
        <span class="muted">
          {cut && `The first ${count(content.length)} of `}
          {plural(message.payload_bytes, 'byte')}
        </span>
        <span class="row">
          {cut && <Button onClick={withWhole(setMessage)}>Show all</Button>}
          <IconButton icon={Download} label="Download" onClick={withWhole(save)} />
          <Segmented
            label="Show as"
            options={[...(json ? ['JSON'] : []), 'Text', 'Hex']}
            value={view}
            onChange={setView}
          />
        </span>
      </header>
      <pre data-view={view}>{shown}</pre>
    </section>
  );
}
