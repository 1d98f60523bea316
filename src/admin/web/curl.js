// Requests as shell commands. The API has already put stars for every password.

import { gatewayOrigin } from './api.js';

export const LISTENER = '/PSIGW/HttpListeningConnector';
const MAX_INLINE_BODY = 16 * 1024;
const SET_BY_CURL = /^(host|content-length|transfer-encoding|connection|expect|accept-encoding|user-agent|cookie)$/i;
const ENCODING = /^content-(transfer-)?encoding$/i;
/** What a terminal would act on when it is pasted. */
const CONTROL = /(?![\t\n\r])\p{Cc}/u;

/** @param {string} text */
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** @param {string} method @param {string} path @param {string[][]} headers @param {string | null} body Null for one in a file. */
export function curl(method, path, headers, body) {
  const url = gatewayOrigin() + (path.startsWith('/') ? path : '/');
  const isImplied = method === (body === '' ? 'GET' : 'POST');
  const lines = [
    ['curl', /[[\]{}]/.test(url) && '--globoff', !isImplied && `-X ${quoted(method)}`, quoted(url)].filter(Boolean).join(' '),
    ...headers.map(([name, value]) => `-H ${quoted(`${name}: ${value.replace(/\p{Cc}/gu, ' ')}`)}`),
    // --data-binary would read a file if the body began with @.
    body === null ? '--data-binary @body.txt' : body && `--data-raw ${quoted(body)}`,
  ];
  return lines.filter(Boolean).join(' \\\n  ');
}

/** The journal keeps no envelope, so a request that came in one is given as its equal in plain HTTP. @param {RequestDetail} request */
export function curlOf({ method, url, headers, credentials, connector, sent, body, body_truncated }) {
  const fits = body !== null && !body_truncated && body.length <= MAX_INLINE_BODY && !CONTROL.test(body);
  const inline = fits ? body : null;
  const isPlain = ['http', 'rest'].includes(connector) && credentials.every(({ source }) => ['header', 'query', 'path'].includes(source));
  if (isPlain) {
    const kept = headers.filter(([name]) => !SET_BY_CURL.test(name) && !(sent !== null && ENCODING.test(name)));
    return curl(method, url, kept, inline);
  }
  const asHeaders = credentials.map(({ name, value }) => (name === 'UserPassword' ? ['Authorization', `Basic ${value}`] : [name, value]));
  return curl('POST', url.replace(/\/PSIGW\/.*/i, LISTENER), [...asHeaders, ['Content-Type', 'text/xml']], inline);
}
