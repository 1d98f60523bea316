// Requests as shell commands. The API has already taken out every password, and a variable stands in its place.

import { gatewayOrigin } from './api.js';

export const LISTENER = '/PSIGW/HttpListeningConnector';
const MAX_INLINE_BYTES = 16 * 1024;
const STARS = '***';
/** They belong to the connection, and not to the request. */
const SET_BY_CURL = /^(host|content-length|transfer-encoding|connection|expect)$/i;
/** curl sends these unless it is told not to. */
const ADDED_BY_CURL = ['accept', 'content-type', 'user-agent'];
/** What a terminal would act on, or change, when it is pasted. */
const CONTROL = /(?!\n)\p{Cc}/gu;

/** @param {string} text */
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** The variables of one command, each with where its secret stood. */
class Secrets {
  /** @type {string[]} */
  places = [];

  /** @param {string} place @returns {string} The shell's word for a new one. */
  add = (place) => `"$SECRET_${this.places.push(place)}"`;

  /** One word, with a secret between each two pieces. @param {string[]} pieces @param {string} place */
  between = (pieces, place) => pieces.map((piece, index) => (index ? this.add(place) : '') + (piece || !index ? quoted(piece) : '')).join('');

  /** Stops the command while any is not set, so that nothing signs in with a wrong password. */
  guard = () => (this.places.length ? `: ${this.places.map((_, index) => `"\${SECRET_${index + 1}:?}"`).join(' ')} &&\n` : '');

  notes = () => this.places.map((place, index) => `Set the variable SECRET_${index + 1} to the secret that stood in ${place}.`);
}

/** @param {Uint8Array} bytes @returns {string | null} Null if they are not UTF-8. */
function asText(bytes) {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return null;
  }
}

/** As `printf %b` reads them. What is plain text stays readable. @param {Uint8Array} bytes */
function escaped(bytes) {
  /** @param {Iterable<number>} codes */
  const octal = (codes) => [...codes].map((code) => (code === 13 ? '\\r' : `\\0${code.toString(8).padStart(3, '0')}`)).join('');
  const text = asText(bytes);
  if (text !== null) return text.replaceAll('\\', '\\\\').replace(CONTROL, (letter) => octal(new TextEncoder().encode(letter)));
  return [...bytes].map((code) => (code >= 32 && code < 127 && code !== 92 ? String.fromCharCode(code) : octal([code]))).join('');
}

/** What stands before curl, and curl's own argument. @param {Uint8Array[]} pieces @param {Secrets} secrets */
function inlineBody(pieces, secrets) {
  const texts = pieces.map(asText).filter((text) => text !== null && text.search(CONTROL) < 0);
  // --data-binary would read a file if the body began with @.
  if (texts.length === pieces.length) return { argument: texts.join('') && `--data-raw ${secrets.between(texts.map(String), 'the body')}` };

  const words = pieces.map((piece, index) => `${index ? `${secrets.add('the body')} ` : ''}${quoted(escaped(piece))}`);
  return { source: `printf '${pieces.map(() => '%b').join('%s')}' ${words.join(' ')} |\n`, argument: '--data-binary @-' };
}

/** @param {string} method @param {string} path @param {string[]} options @param {{source?: string, argument: string}} body @param {Secrets} secrets */
function command(method, path, options, { source = '', argument }, secrets) {
  const url = gatewayOrigin() + (path.startsWith('/') ? path : '/');
  const verb = method === 'HEAD' ? '--head' : method !== (argument ? 'POST' : 'GET') && `-X ${quoted(method)}`;
  const start = ['curl', /[[\]{}]/.test(url) && '--globoff', /\/\.\.?(\/|$)/.test(url) && '--path-as-is', verb, secrets.between(url.split(STARS), 'the URL')];
  return secrets.guard() + source + [start.filter(Boolean).join(' '), ...options, argument].filter(Boolean).join(' \\\n  ');
}

/** @param {string[]} header @param {Secrets} secrets */
function headerOption([name, value], secrets) {
  const line = value ? `${name}: ${value.replace(/\p{Cc}/gu, ' ')}` : `${name};`;
  return `-H ${secrets.between(line.split(STARS), `the header ${name}`)}`;
}

/** A POST of some text. Stars in a header stand for a secret. @param {string} path @param {string[][]} headers @param {string} body */
export function curl(path, headers, body) {
  const secrets = new Secrets();
  const text = command('POST', path, headers.map((header) => headerOption(header, secrets)), { argument: `--data-raw ${quoted(body)}` }, secrets);
  return { text, notes: secrets.notes() };
}

/** @param {RequestDetail} request @param {boolean} isUnpacked @param {boolean} hasBody @param {Secrets} secrets */
function headerOptions({ headers, credentials }, isUnpacked, hasBody, secrets) {
  const user = credentials.find(({ name, source }) => name === 'UserName' && source === 'header');
  const kept = headers.filter(([name]) => !SET_BY_CURL.test(name) && !(isUnpacked && name === 'content-encoding'));
  const absent = ADDED_BY_CURL.filter((name) => !kept.some(([own]) => own === name) && (hasBody || name !== 'content-type'));
  /** @param {string[]} header */
  const option = (header) => (user && header[0] === 'authorization' ? `-u ${secrets.between([`${user.value}:`, ''], "the user's password")}` : headerOption(header, secrets));
  return [...kept.map(option), ...absent.map((name) => `-H '${name}:'`), ...(kept.some(([name]) => name === 'accept-encoding') ? ['--compressed'] : [])];
}

/**
 * The same request again, byte for byte. `notes` says what it needs and where it differs, and `file` holds a body too large for it.
 * @param {RequestDetail} request @param {Resend} resend
 */
export function curlOf(request, { pieces: encoded, unpacked, differences }) {
  const secrets = new Secrets();
  const pieces = encoded?.map((piece) => Uint8Array.from(atob(piece), (letter) => letter.charCodeAt(0)));
  const size = pieces?.reduce((sum, { length }) => sum + length, 0);
  const options = headerOptions(request, unpacked, size !== 0, secrets);

  if (pieces && size !== undefined && size <= MAX_INLINE_BYTES) {
    const text = command(request.method, request.url, options, inlineBody(pieces, secrets), secrets);
    return { text, notes: [...secrets.notes(), ...differences] };
  }

  const name = `request-${request.number}.body`;
  const text = command(request.method, request.url, options, { argument: `--data-binary @- < ${name}` }, secrets);
  const file = pieces && { name, blob: new Blob(pieces.flatMap((piece, index) => (index ? [STARS, piece] : [piece]))) };
  const aboutFile = file ? `Download the body, and run the command where ${name} is.` : `Put the body in ${name} yourself.`;
  const aboutStars = pieces && pieces.length > 1 ? [`The file has ${STARS} for each password. Type them in first.`] : [];
  return { text, file, notes: [...secrets.notes(), ...differences, aboutFile, ...aboutStars] };
}
