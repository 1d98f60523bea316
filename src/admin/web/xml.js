// Reads XML just well enough to show it. The content security policy bars DOMParser, and a preview may be cut anywhere.

const TOKEN = /<!\[CDATA\[.*?(?:\]\]>|$)|<!--.*?(?:-->|$)|<[^<>]*>?|[^<]+/gs;
const DEEPEST_INDENT = 24;
/** @type {Record<string, string>} */
const ENTITIES = { lt: '<', gt: '>', amp: '&', quot: '"', apos: "'" };

/** @param {string} token */
function kindOf(token) {
  if (!token.startsWith('<') || token.startsWith('<![CDATA[')) return 'text';
  if (token.startsWith('</')) return 'close';
  if (/^<[!?]/.test(token)) return 'other';
  return token.endsWith('/>') ? 'empty' : 'open';
}

/** @param {string} xml */
const tokensOf = (xml) => (xml.match(TOKEN) ?? []).map((text) => ({ text, kind: kindOf(text) }));

/** @param {string} token */
function textOf(token) {
  if (token.startsWith('<![CDATA[')) return token.slice('<![CDATA['.length).replace(/\]\]>$/, '');
  return token.replace(/&(?:(lt|gt|amp|quot|apos)|#(\d{1,7}|x[\da-fA-F]{1,6}));/g, (whole, name, digits) => {
    if (name) return ENTITIES[name];
    const point = Number(`0${digits}`);
    return point <= 0x10ffff ? String.fromCodePoint(point) : whole;
  });
}

/** One element to a line. @param {string} xml */
export function indented(xml) {
  let [depth, previous, result] = [0, '', ''];
  for (const { text, kind } of tokensOf(xml).filter((token) => token.text.trim())) {
    if (kind === 'close') depth = Math.max(0, depth - 1);
    const staysOnLine = !previous || kind === 'text' || (kind === 'close' && ['text', 'open'].includes(previous));
    result += staysOnLine ? text : `\n${'  '.repeat(Math.min(depth, DEEPEST_INDENT))}${text}`;
    if (kind === 'open') depth += 1;
    previous = kind;
  }
  return result;
}

/** The rows of a rowset message by record, or none for any other XML. @param {string} xml */
export function rowsetRecords(xml) {
  /** @type {Map<string, RowsetRow[]>} */
  const records = new Map();
  /** @type {{row?: RowsetRow, field?: RowsetField}[]} */
  const open = [];
  let transaction = 0;
  for (const { text, kind } of tokensOf(xml)) {
    const parent = open.at(-1);
    if (kind === 'close') open.pop();
    if (kind === 'text' && parent?.field) parent.field.value += textOf(text);
    if (kind !== 'open' && kind !== 'empty') continue;
    const name = text.slice(1).split(/[\s/>]/, 1)[0];
    /** @type {(typeof open)[number]} */
    const element = {};
    if (name === 'Transaction' && !open.some(({ row }) => row)) {
      transaction += 1;
    } else if (transaction && /\sclass=["']R["']/.test(text)) {
      element.row = { transaction, fields: new Map() };
      if (!records.has(name)) records.set(name, []);
      records.get(name)?.push(element.row);
    } else if (parent?.row) {
      element.field = { value: '', isChanged: /\sIsChanged=["']Y["']/.test(text) };
      parent.row.fields.set(name, element.field);
    }
    if (kind === 'open') open.push(element);
  }
  return records;
}
