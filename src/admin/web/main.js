// Signs in, and frames the views.

import { ApiError, actorName, get, hasStore, keepActorName, mayAct, openSession, session, signOut, spaceName } from './api.js';
import { keepSampling } from './charts.js';
import { HEARTBEAT_TIMEOUT_MS, isOut, outage, watchConnection } from './connection.js';
import { fill, h } from './dom.js';
import { field, form, labelled, submit } from './forms.js';
import { live, nextTurn } from './live.js';
import { PAGES, obstacle, route } from './router.js';
import { searchBox } from './search.js';
import { badge, button, failure, href, ignoreRepeats, link, muted, row, toasts } from './widgets.js';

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
  return h('footer', {}, mayAct() && !session.operator && labelled('Record actions as', name), labelled('Theme', theme), muted(`Version ${session.version}`));
}

function healthBadge() {
  const load = () => get('health', {}, HEARTBEAT_TIMEOUT_MS).catch(() => null);
  return live(new AbortController().signal, load, (health) => {
    if (!health || isOut()) return badge('bad', 'No answer');
    if (!health.ok) return link(href(''), 'Needs a person', 'badge bad');
    if (!health.notices.length) return link(href(''), 'Healthy', 'badge good');
    return link(href(''), health.notices.every(({ fix }) => fix) ? 'Something is paused' : 'Deliveries fail', 'badge warn');
  });
}

function showMonitor() {
  const pages = PAGES.filter((page) => page.group && !obstacle(page));
  const links = new Map(pages.map(({ path, title }) => [path, link(href(path), title)]));
  const groups = [...new Set(pages.map(({ group }) => group))].map((group) => [
    h('span', {}, group),
    pages.filter((page) => page.group === group).map(({ path }) => links.get(path)),
  ]);
  const main = h('main', { class: 'stack', tabindex: -1 });
  const state = row(
    h('span', { title: 'The local node' }, session.local_node),
    spaceName && badge('info', `Space ${spaceName}`),
    session.operator && h('span', { title: `Signed in with the role ${session.operator.role}` }, session.operator.name),
    !mayAct() && badge('warn', 'Read-only'),
    healthBadge(),
    session.has_token && button('Sign out', signOut),
  );
  fill(
    document.body,
    button('Skip to the content', () => main.focus(), { class: 'skip' }),
    h('header', { class: 'banner' }, link(href(''), brand(), 'brand'), hasStore() && searchBox(), state),
    h('div', { class: 'frame' }, h('nav', { class: 'menu', 'aria-label': 'Views' }, groups), main, preferences()),
    h('div', { class: 'overlay' }, toasts, outage),
  );
  watchConnection();
  keepSampling();
  route(main, (section) => links.forEach((each, path) => (each.ariaCurrent = path === section ? 'page' : null)));
}

function showSignIn() {
  const trouble = h('div', { class: 'stack' });
  const signIn = form(
    'card',
    ({ token }) => openSession(HEARTBEAT_TIMEOUT_MS, token.trim()).then(showMonitor, (error) => fill(trouble, failure(error))),
    h('div', { class: 'brand' }, brand()),
    h('h1', {}, 'Sign in'),
    muted('Give your own token, the admin token or the read-only token. It is kept until this tab closes.'),
    field('Token', 'token', {}, { type: 'password', required: true, pattern: '[ -~]+', autocomplete: 'current-password' }),
    trouble,
    submit('Sign in'),
  );
  fill(document.body, h('main', { class: 'alone' }, signIn));
  signIn.querySelector('input')?.focus();
}

/** @returns {Promise<void>} */
function start() {
  return openSession(HEARTBEAT_TIMEOUT_MS).then(showMonitor, (error) => {
    if (error instanceof ApiError && error.status === 401) return showSignIn();
    fill(document.body, h('main', { class: 'alone' }, failure(error)));
    return nextTurn().then(start);
  });
}

applyTheme();
ignoreRepeats();
start();
