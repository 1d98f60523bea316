// The admin API. Its URLs are relative, so the page under /s/NAME/ shows that space.

const TOKEN_KEY = 'psigw.token';
const NAME_KEY = 'psigw.name';

/** How much of a body is fetched to be shown. */
export const PREVIEW_BYTES = 128 * 1024;
export const PAGE_SIZE = 50;
const READ_TIMEOUT_MS = 30_000;
export const NO_TIMEOUT = 0;

export class ApiError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @type {Session} */
export let session;

export const mayAct = () => session.role === 'full';
export const mayAdminister = () => mayAct() && session.operator?.role !== 'operate';
export const hasStore = () => session.store !== 'none';

/** @param {number} timeout @param {string} [token] A token to try in place of the one that is kept. */
export async function openSession(timeout, token) {
  if (token) sessionStorage.setItem(TOKEN_KEY, token);
  session = await get('session', {}, timeout);
}

export function signOut() {
  sessionStorage.removeItem(TOKEN_KEY);
  sessionStorage.removeItem(NAME_KEY);
  location.reload();
}

export const actorName = () => session.operator?.name ?? sessionStorage.getItem(NAME_KEY) ?? '';
/** @param {string} name */
export const keepActorName = (name) => sessionStorage.setItem(NAME_KEY, name.trim());

/** The space that this page shows, if any. */
export const spaceName = location.pathname.match(/\/s\/([^/]+)/)?.[1];

/** The senders' address, as it is reached from here. */
export function gatewayOrigin() {
  const url = new URL(session.gateway_url);
  if (['0.0.0.0', '[::]'].includes(url.hostname)) url.hostname = location.hostname;
  return url.origin;
}

/** @param {Query} query */
export const withoutBlanks = (query) =>
  Object.fromEntries(Object.entries(query).filter(([, value]) => (value ?? '') !== ''));

/** @param {string} path @param {Query} query */
export function withQuery(path, query) {
  const pairs = Object.entries(withoutBlanks(query)).map(([name, value]) => [name, String(value)]);
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

let untilOutage = new AbortController();

/** Ends every call that still waits for its answer. */
export function abandonCalls() {
  untilOutage.abort();
  untilOutage = new AbortController();
}

/**
 * The text of a successful answer. A call with no `timeout` may take as long as the gateway is alive.
 * @param {string} path @param {{body?: string, timeout?: number}} options
 */
async function call(path, { body, timeout }) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const headers = new Headers(token ? { Authorization: `Bearer ${token}` } : {});
  if (body) headers.set('Content-Type', 'application/json');
  const signal = AbortSignal.any([untilOutage.signal, ...(timeout ? [AbortSignal.timeout(timeout)] : [])]);

  let response, text;
  try {
    response = await fetch(`api/${path}`, { method: body ? 'POST' : 'GET', body, headers, signal });
    text = await response.text();
  } catch {
    throw new ApiError(0, body ? 'the gateway did not answer, so this may or may not have happened. Look before you try again.' : 'the gateway does not answer');
  }
  if (response.ok) return text;

  if (response.status === 401) {
    if (session) signOut();
    else sessionStorage.removeItem(TOKEN_KEY);
  }
  const isJson = response.headers.get('Content-Type') === 'application/json';
  throw new ApiError(response.status, isJson ? JSON.parse(text).error : `the gateway answered ${response.status}`);
}

/** @template {keyof Reads} P @param {P} path @param {Query} query @returns {Promise<Reads[P]>} */
export async function get(path, query = {}, timeout = READ_TIMEOUT_MS) {
  return JSON.parse(await call(withQuery(path, query), { timeout }));
}

/** @template {keyof Lookups} P @param {P} path @param {string} id @param {Query} query @returns {Promise<Lookups[P]>} */
export async function lookUp(path, id, query = {}, timeout = READ_TIMEOUT_MS) {
  return JSON.parse(await call(withQuery(path.replace('{id}', encodeURIComponent(id)), query), { timeout }));
}

/** @template {keyof Writes} P @param {P} path @param {object} body @returns {Promise<Writes[P]>} */
export async function post(path, body, id = '') {
  return JSON.parse(await call(path.replace('{id}', encodeURIComponent(id)), { body: JSON.stringify(body) }));
}

/** A post that is recorded under the actor's name. @template {keyof Writes} P @param {P} path @param {object} body */
export const postAsActor = (path, body) => post(path, { ...body, by: actorName() || 'web monitor' });

/** @param {string} path @param {Query} query */
export const getCsv = (path, query) => call(withQuery(path, { ...query, format: 'csv' }), {});

/** Health, for a view that would take its empty lists for the truth while the store is away. */
export async function getStoreState() {
  const health = await get('health');
  if (health.store_away) throw new Error('the store cannot be read, so the state of what is in it is not known.');
  return health;
}
