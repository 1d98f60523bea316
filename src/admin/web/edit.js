// Edits one segment of an item's body, with the difference in view.

import { act } from './actions.js';
import { actorName, keepActorName, lookUp, post } from './api.js';
import { difference } from './diff.js';
import { fill, h } from './dom.js';
import { KINDS, STATUSES, bytes, capitalized, versioned } from './format.js';
import { checkbox, field, form, labelled, submit, textArea } from './forms.js';
import { card, code, failure, href, link, notice, row, toast } from './widgets.js';

export const MAX_EDIT_BYTES = 1024 * 1024;
/** The stars that the API shows for a password. Saving them would destroy it. */
const HIDDEN_PASSWORD = /Password(?:\s[^<>]*)?>\*\*\*|(?:^|[?&])password=\*\*\*/i;

/** The instance or contract that was asked for. @param {Message} message */
export const itemIn = ({ id, instance, contracts }) => contracts.find((contract) => contract.id === id) ?? instance;

/** @param {string} id @param {number} segment @param {string} original */
function editor(id, segment, original) {
  const draft = textArea('body', { rows: 16 }, original);
  const changes = h('div', { class: 'stack' });
  const trouble = h('div', { class: 'stack' });
  // A text area turns every line ending into a line feed.
  const usesCrLf = original.includes('\r\n') && !/(?<!\r)\n/.test(original);
  const edited = () => (usesCrLf ? draft.value.replaceAll('\n', '\r\n') : draft.value);
  draft.oninput = () => fill(changes, difference(original, edited()));
  fill(changes, difference(original, edited()));

  /** @param {Record<string, string>} values */
  const store = async ({ by, resubmit }) => {
    const body = edited();
    if (body === original) throw new Error('nothing is changed.');
    if (HIDDEN_PASSWORD.test(body)) throw new Error('the body holds a password that is shown as ***. Type it in again, or the stars would replace it.');
    const { refused } = await post('messages/{id}/edit', { body, by, segment }, id);
    if (refused.length) throw new Error(refused[0].explanation);
    keepActorName(by);
    if (resubmit) await act('resubmit', { ids: [id] });
    else toast('Saved. It waits to be resubmitted.');
    location.hash = href(`messages/${id}`, { segment: segment > 1 ? segment : null });
  };
  return form(
    'stack',
    (values) => store(values).catch((error) => fill(trouble, failure(error))),
    labelled('Body', draft),
    h('section', { class: 'stack', 'aria-label': 'Difference' }, h('h3', {}, 'Difference'), changes),
    trouble,
    h(
      'div',
      { class: 'fields' },
      field('Your name', 'by', { by: actorName() }, { required: true }),
      checkbox('Resubmit after saving', 'resubmit'),
      row(submit('Save'), link(href(`messages/${id}`), 'Discard', 'button')),
    ),
  );
}

/** @param {Route} route */
export async function edit({ id, query }) {
  const segment = Number(query.segment ?? 1);
  const [message, body] = await Promise.all([lookUp('messages/{id}', id), lookUp('messages/{id}/body', id, { segment, max_body: MAX_EDIT_BYTES })]);
  const item = itemIn(message);
  const title = `${KINDS[item.kind].one}: ${versioned(item)}${item.target && ` to ${item.target}`}`;
  const back = link(href(`messages/${id}`), 'Back to the message');
  if (!item.allowed.includes('edit')) return card(title, notice('warn', `An item that is ${STATUSES[item.status]} cannot be edited.`), back);
  if (body.truncated) {
    const advice = `This body has ${bytes(body.size)}, and the page edits up to ${bytes(MAX_EDIT_BYTES)}. Download it, change the file, and run:`;
    const command = `psigw monitor edit ${item.id} --body FILE --by NAME${segment > 1 ? ` --segment ${segment}` : ''}`;
    return card(title, [notice('warn', advice), code(command)], back);
  }
  const error = item.errors.at(-1);
  const part = message.header.segments > 1 && notice('info', `This is segment ${segment} of ${message.header.segments}.`);
  return card(title, [error && notice('bad', h('strong', {}, 'Last error. '), capitalized(error.explanation)), part, editor(id, segment, body.text)], back);
}
