// The client of the admin API.
"use strict";

const { AssertionError } = require("node:assert");
const http = require("node:http");
const { text } = require("node:stream/consumers");

/** @import * as api from "psigw" */
/** @typedef {{ warning: string | null }} Warned */
/** @typedef {{ ok: boolean, explanation: string | null }} Verdict */
/** @typedef {{ requests: object[], total: number }} Journal */

const REPORT_QUERY = "limit=20&max_body=300";

class PsigwError extends Error {
  name = "PsigwError";
}

/** @implements {api.Space} */
class Space {
  /**
   * @param {string} url
   * @param {string} adminUrl
   */
  constructor(url, adminUrl) {
    this.url = url;
    this.adminUrl = adminUrl;
  }

  /** @param {api.Stub} stub */
  async stub(stub) {
    warn(await this.api("POST", "stubs", toApi({ ...stub, sequence: stub.sequence?.map(toApi) })));
  }

  /** @param {api.Fault} fault */
  async fault(fault) {
    warn(await this.api("POST", "faults", fault));
  }

  /** @param {api.Expectation} expected */
  async verify(expected) {
    /** @type {Verdict & Warned} */
    const verdict = await this.api("POST", "verify", toApi(expected));
    if (!verdict.ok) {
      throw new AssertionError({ message: [verdict.explanation, verdict.warning].filter(Boolean).join("\n") });
    }
    warn(verdict);
  }

  /**
   * @param {api.RequestFilter} filter
   * @returns {Promise<api.Request[]>}
   */
  async requests(filter = {}) {
    const query = new URLSearchParams(Object.entries(filter).filter(([, value]) => value !== undefined));
    /** @type {Journal} */
    const journal = await this.api("GET", `requests?${query}`);
    return journal.requests.map((request) => fromApi(request));
  }

  /** @param {string} name */
  async records(name) {
    /** @type {{ rows: api.Row[] }} */
    const { rows } = await this.api("GET", `records/${encodeURIComponent(name)}`);
    return rows;
  }

  /**
   * @param {string} name
   * @param {api.Row[]} rows
   */
  async setRecords(name, rows) {
    await this.api("PUT", `records/${encodeURIComponent(name)}`, { rows });
  }

  /** @param {api.Message} message */
  async publish({ within, ...message }) {
    /** @type {api.Published} */
    const published = fromApi(await this.api("POST", "publish", message));

    // A synchronous message has been delivered by now.
    if (within !== undefined && published.reply === null) {
      await this.#awaitDelivery([published.transactionId], within);
    }
    return published;
  }

  /** @param {api.Sync} sync */
  async sync({ record, operation, changes, within = "30s" }) {
    const rows = changes === undefined ? { full: {} } : { changes };
    /** @type {{ transaction_ids: string[], messages: number }} */
    const synced = await this.api("POST", `records/${encodeURIComponent(record)}/publish`, { operation, ...rows });
    await this.#awaitDelivery(synced.transaction_ids, within);
    return synced.messages;
  }

  /**
   * @param {string[]} ids
   * @param {string} within
   */
  async #awaitDelivery(ids, within) {
    /** @type {Verdict} */
    const waited = await this.api("POST", "wait", { transaction_ids: ids, within });
    if (!waited.ok) throw new AssertionError({ message: String(waited.explanation) });
  }

  async reset() {
    await this.api("POST", "reset?cancel=true", {});
  }

  async report() {
    /** @type {Journal} */
    const { requests, total } = await this.api("GET", `requests?${REPORT_QUERY}`);
    if (requests.length === 0) return `No request arrived at ${this.url}`;

    const entries = requests.map((request) => describe(fromApi(request)).map(oneLine).filter(Boolean).join("\n   "));
    return [`Requests at ${this.url} (${requests.length} of ${total}):`, ...entries].join("\n");
  }

  /**
   * @template Reply
   * @param {string} method
   * @param {string} route
   * @param {unknown} [body]
   * @returns {Promise<Reply>}
   */
  async api(method, route, body) {
    const response = await send(method, `${this.adminUrl}/api/${route}`, JSON.stringify(body)).catch((cause) => {
      throw new PsigwError(`psigw does not answer at ${this.adminUrl}: ${cause.message}`, { cause });
    });

    // Parsed here, because Jest's strict equality refuses objects that were made outside its sandbox.
    const reply = JSON.parse(await text(response));
    if (Number(response.statusCode) >= 400) throw new PsigwError(reply.error);
    return reply;
  }

  async close() {
    await this.api("DELETE", "space?cancel=true");
  }
}

/**
 * Not by fetch, which tests often replace. With no agent there is no proxy, and no socket stays open.
 *
 * @param {string} method
 * @param {string} url
 * @param {string | undefined} body
 * @returns {Promise<http.IncomingMessage>}
 */
function send(method, url, body) {
  const token = process.env.PSIGW_TOKEN;
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  return new Promise((resolve, reject) => {
    http.request(url, { method, headers, agent: false }, resolve).on("error", reject).end(body);
  });
}

/** @param {Warned} reply */
function warn({ warning }) {
  if (warning) process.emitWarning(warning, "PsigwWarning");
}

/**
 * Only an object's own keys change. Those further down are the user's, such as a header's name.
 *
 * @param {object} object
 * @param {(key: string) => string} rename
 */
function renameKeys(object, rename) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [rename(key), value]));
}

/** @param {object} object */
function toApi(object) {
  return renameKeys(object, (key) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`));
}

/**
 * @template Result
 * @param {object} object
 */
function fromApi(object) {
  return /** @type {Result} */ (renameKeys(object, (key) => key.replace(/_(.)/g, (_, letter) => letter.toUpperCase())));
}

/** @param {api.Request} request */
function describe(request) {
  const name = [request.operation, request.version].filter(Boolean).join(".") || "no operation";
  const outcome = request.reason ? `refused, ${request.reason}` : "accepted";
  return [
    `${request.number}. ${name} from ${request.node ?? "no node"} by ${request.connector}: ${outcome}`,
    request.explanation ?? "",
    ...request.lint.map((lint) => `${lint.rule}: ${lint.explanation}`),
    (request.body ?? "") + (request.bodyTruncated ? "..." : ""),
  ];
}

/**
 * A sender's text must not steer the terminal.
 *
 * @param {string} line
 */
function oneLine(line) {
  return line.replace(/[\p{Cc} ]+/gu, " ").trim();
}

module.exports = { PsigwError, Space };
