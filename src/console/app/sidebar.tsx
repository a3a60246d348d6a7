import { LogOut, Menu, Moon, Sun } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { hasTag, vhostNames } from '../lib/access.ts';
import { logoutReason, send, session } from '../lib/http.ts';
import { visible } from '../lib/names.ts';
import { href, navigate, param, route, vhostScope } from '../lib/router.ts';
import { IconButton } from '../ui/button.tsx';
import { toast } from '../ui/toast.tsx';
import { Brand } from './brand.tsx';
import { currentSlug, SECTION_GROUPS, type Section, slugOf } from './sections.tsx';
import { theme, toggleTheme } from './theme.ts';

async function logOut(): Promise<void> {
  try {
    const signOffUrl = (await send('DELETE', 'session')).headers.get('location');
    if (signOffUrl) location.assign(signOffUrl);
    session.value = null;
    logoutReason.value = undefined;
  } catch (error) {
    toast(`You are still logged in. ${(error as Error).message}`);
  }
}

function VhostPicker(): VNode {
  // An address may name a vhost that is gone or closed to the user. The picker must not then pass for "All vhosts".
  const isStray = vhostScope.value !== '' && !vhostNames.value.includes(vhostScope.value);
  const kept = Object.fromEntries(['q', 'regex', 'sort', 'order'].map((name) => [name, param(name)]));
  return (
    <select
      aria-label="Vhost shown"
      value={vhostScope.value}
      onChange={(event) => navigate(href([currentSlug()], { ...kept, vhost: event.currentTarget.value }))}
    >
      <option value="">All vhosts</option>
      {isStray && (
        <option value={vhostScope.value} disabled>
          {visible(vhostScope.value)}
        </option>
      )}
      {vhostNames.value.map((name) => (
        <option key={name} value={name}>
          {visible(name)}
        </option>
      ))}
    </select>
  );
}

function Group({ title, sections }: { title: string; sections: readonly Section[] }): VNode | null {
  const allowed = sections.filter(({ tag }) => !tag || hasTag(tag));
  if (allowed.length === 0) return null;
  return (
    <>
      {title && <h2>{title}</h2>}
      {allowed.map((section) => {
        const slug = slugOf(section);
        return (
          <a key={slug} href={href([slug])} aria-current={slug === currentSlug() ? 'page' : undefined}>
            <section.icon />
            {section.label}
          </a>
        );
      })}
    </>
  );
}

export function Sidebar(): VNode {
  const [open, setOpen] = useState(false); // On a phone, where it folds into a bar.
  useEffect(() => setOpen(false), [route.value]);
  const dark = theme.value === 'dark';

  return (
    <aside class="sidebar" data-open={open}>
      <header>
        <Brand sizePx={28} />
        <IconButton icon={Menu} label="Menu" aria-expanded={open} onClick={() => setOpen(!open)} />
      </header>
      <VhostPicker />
      <nav aria-label="Main">
        {SECTION_GROUPS.map((group) => (
          <Group key={group.title} {...group} />
        ))}
      </nav>
      <footer>
        <span>{visible(session.value?.name ?? '')}</span>
        <IconButton icon={dark ? Sun : Moon} label={dark ? 'Light theme' : 'Dark theme'} onClick={toggleTheme} />
        <IconButton icon={LogOut} label="Log out" onClick={logOut} />
      </footer>
    </aside>
  );
}
