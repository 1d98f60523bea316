// The code under test: a small sender.

/**
 * @param {string} url
 * @param {string} operation
 */
async function send(url, operation, body = "<A/>") {
  const headers = { "Content-Type": "text/xml; charset=utf-8", From: "PAYROLL", OperationName: operation };
  const response = await fetch(`${url}/PSIGW/HttpListeningConnector`, { method: "POST", headers, body });
  return response.text();
}

module.exports = { send };
