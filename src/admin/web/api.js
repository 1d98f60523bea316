// The admin API. Its URLs are relative, so the page under /s/NAME/ shows that space.

const TOKEN_KEY = 'psigw.token';
const NAME_KEY = 'psigw.name';

/** How much of a body is fetched to be shown. */
export const PREVIEW_BYTES = 128 * 1024;
export const PAGE_SIZE = 50;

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
export const hasStore = () => session.store !== 'none';

/** @param {string} [token] A token to try in place of the one that is kept. */
export async function openSession(token) {
  if (token) sessionStorage.setItem(TOKEN_KEY, token);
  session = await get('session');
}

export function signOut() {
  sessionStorage.removeItem(TOKEN_KEY);
  location.reload();
}

export const actorName = () => localStorage.getItem(NAME_KEY) ?? '';
/** @param {string} name */
export const keepActorName = (name) => localStorage.setItem(NAME_KEY, name.trim());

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

/** @param {string} path @param {RequestInit} [options] */
async function call(path, options) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const headers = new Headers(token ? { Authorization: `Bearer ${token}` } : {});
  if (options?.body) headers.set('Content-Type', 'application/json');
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new ApiError(0, 'the gateway does not answer');
  });
  if (response.ok) return response;
  if (response.status === 401) {
    if (session) signOut();
    else sessionStorage.removeItem(TOKEN_KEY);
  }
  const { error } = await response.json().catch(() => ({ error: `the gateway answered ${response.status}` }));
  throw new ApiError(response.status, error);
}

/** @template {keyof Reads} P @param {P} path @param {Query} query @returns {Promise<Reads[P]>} */
export async function get(path, query = {}) {
  return (await call(withQuery(path, query))).json();
}

/** @template {keyof Lookups} P @param {P} path @param {string} id @param {Query} query @returns {Promise<Lookups[P]>} */
export async function lookUp(path, id, query = {}) {
  return (await call(withQuery(path.replace('{id}', encodeURIComponent(id)), query))).json();
}

/** @template {keyof Writes} P @param {P} path @param {object} body @returns {Promise<Writes[P]>} */
export async function post(path, body, id = '') {
  const options = { method: 'POST', body: JSON.stringify(body) };
  return (await call(path.replace('{id}', encodeURIComponent(id)), options)).json();
}

/** A post that is recorded under the actor's name. @template {keyof Writes} P @param {P} path @param {object} body */
export const postAsActor = (path, body) => post(path, { ...body, by: actorName() || 'web monitor' });

/** @param {string} path @param {Query} query */
export async function getCsv(path, query) {
  return (await call(withQuery(path, { ...query, format: 'csv' }))).blob();
}
