// Finding the binary, and running it.
"use strict";

const { spawn } = require("node:child_process");
const { randomUUID } = require("node:crypto");
const { once } = require("node:events");
const path = require("node:path");

const { PsigwError, Space } = require("./space.js");

/** @import { ChildProcessWithoutNullStreams as Child } from "node:child_process" */
/** @import { Socket } from "node:net" */
/** @import * as api from "psigw" */

// The gateway exits when its standard input closes, which the system sees to however this process ends.
const SERVE = ["serve", "--exit-with-stdin", "--store", "memory", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"];
const READY = /psigw is ready: senders (\S+) admin (\S+)\r?\n/;

/** @implements {api.Gateway} */
class Gateway extends Space {
  #child;

  /**
   * @param {string} url
   * @param {string} adminUrl
   * @param {Child} child
   */
  constructor(url, adminUrl, child) {
    super(url, adminUrl);
    this.#child = child;
  }

  space() {
    const prefix = `/s/${randomUUID().replaceAll("-", "")}`;
    return new Space(this.url + prefix, this.adminUrl + prefix);
  }

  async stop() {
    if (this.#child.kill("SIGKILL")) {
      this.#child.ref();
      await once(this.#child, "exit");
    }
  }

  close() {
    return this.stop();
  }
}

/** @type {typeof api.start} */
async function start({ config, data, args = [] } = {}) {
  const flags = [...SERVE, ...args];
  if (config !== undefined) flags.push(`--config=${config}`);
  if (data !== undefined) flags.push(`--data=${data}`);

  const child = spawn(binary(), flags, { windowsHide: true });
  const [, url, adminUrl] = await readyLine(child);

  // A log that nobody reads must not fill its pipe, and a forgotten stop() must not hang the run.
  child.stdout.destroy();
  child.stderr.destroy();
  /** @type {Socket} */ (child.stdin).unref();
  child.unref();
  return new Gateway(url, adminUrl, child);
}

/** @type {typeof api.binary} */
function binary() {
  return process.env.PSIGW_BINARY || path.join(__dirname, "bin", process.platform === "win32" ? "psigw.exe" : "psigw");
}

/**
 * @param {Child} child
 * @returns {Promise<RegExpExecArray>}
 */
function readyLine(child) {
  return new Promise((resolve, reject) => {
    let output = "";
    child.stdout.setEncoding("utf8").on("data", (text) => {
      const ready = READY.exec((output += text));
      if (ready) resolve(ready);
    });

    let log = "";
    child.stderr.setEncoding("utf8").on("data", (text) => (log += text));
    child.on("error", (error) => reject(new PsigwError(`psigw did not start: ${error.message}`)));
    child.on("close", (status, signal) => {
      reject(new PsigwError(`psigw did not start (exit status ${status ?? signal}):\n${log.trimEnd()}`));
    });
  });
}

module.exports = { start, binary, PsigwError };
