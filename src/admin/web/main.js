// Signs in, and frames the views.

import { ApiError, actorName, get, keepActorName, mayAct, openSession, session, signOut } from './api.js';
import { keepSampling } from './charts.js';
import { fill, h } from './dom.js';
import { field, form, labelled, submit } from './forms.js';
import { live } from './live.js';
import { PAGES, obstacle, route } from './router.js';
import { badge, button, failure, href, link, muted, row, toasts } from './widgets.js';

const THEME_KEY = 'psigw.theme';

const brand = () => [h('img', { src: 'icon.svg', alt: '', width: 26, height: 26 }), h('strong', {}, 'psigw'), h('span', {}, 'Service Operations Monitor')];

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? 'system';
}

function preferences() {
  const name = h('input', { placeholder: 'web monitor', value: actorName() });
  name.onchange = () => keepActorName(name.value);
  // The editor's form sets the name too.
  addEventListener('hashchange', () => (name.value = actorName()));
  const options = ['System', 'Light', 'Dark'].map((text) => h('option', { value: text.toLowerCase() }, text));
  const theme = h('select', {}, options);
  theme.value = document.documentElement.dataset.theme ?? '';
  theme.onchange = () => {
    localStorage.setItem(THEME_KEY, theme.value);
    applyTheme();
  };
  return h('footer', {}, mayAct() && labelled('Record actions as', name), labelled('Theme', theme), muted(`Version ${session.version}`));
}

function healthBadge() {
  const load = () => get('health').catch(() => null);
  return live(new AbortController().signal, load, (health) => {
    if (!health) return badge('bad', 'No answer');
    return link(href(''), health.ok ? 'Healthy' : 'Needs a person', `badge ${health.ok ? 'good' : 'bad'}`);
  });
}

function showMonitor() {
  const pages = PAGES.filter((page) => page.group && !obstacle(page));
  const links = new Map(pages.map(({ path, title }) => [path, link(href(path), title)]));
  const groups = [...new Set(pages.map(({ group }) => group))].map((group) => [
    h('span', {}, group),
    pages.filter((page) => page.group === group).map(({ path }) => links.get(path)),
  ]);
  const space = location.pathname.match(/\/s\/([^/]+)/)?.[1];
  const main = h('main', { class: 'stack', tabindex: -1 });
  const state = row(
    h('span', { title: 'The local node' }, session.local_node),
    space && badge('info', `Space ${space}`),
    !mayAct() && badge('warn', 'Read-only'),
    healthBadge(),
    session.has_token && button('Sign out', signOut),
  );
  fill(
    document.body,
    button('Skip to the content', () => main.focus(), { class: 'skip' }),
    h('header', { class: 'banner' }, link(href(''), brand(), 'brand'), state),
    h('div', { class: 'frame' }, h('nav', { class: 'menu', 'aria-label': 'Views' }, groups), main, preferences()),
    toasts,
  );
  keepSampling();
  route(main, (section) => links.forEach((each, path) => (each.ariaCurrent = path === section ? 'page' : null)));
}

function showSignIn() {
  const trouble = h('div', { class: 'stack' });
  const signIn = form(
    'card',
    ({ token }) => openSession(token.trim()).then(showMonitor, (error) => fill(trouble, failure(error))),
    h('div', { class: 'brand' }, brand()),
    h('h1', {}, 'Sign in'),
    muted('Give the admin token or the read-only token. It is kept until this tab closes.'),
    field('Token', 'token', {}, { type: 'password', required: true, pattern: '[ -~]+', autocomplete: 'current-password' }),
    trouble,
    submit('Sign in'),
  );
  fill(document.body, h('main', { class: 'alone' }, signIn));
  signIn.querySelector('input')?.focus();
}

applyTheme();
openSession().then(showMonitor, (error) => {
  if (error instanceof ApiError && error.status === 401) showSignIn();
  else fill(document.body, h('main', { class: 'alone' }, failure(error)));
});
