// Edits one segment of an item's body, with the difference in view.

import { act } from './actions.js';
import { actorName, keepActorName, lookUp, post, session } from './api.js';
import { difference } from './diff.js';
import { fill, h } from './dom.js';
import { KINDS, STATUSES, bytes, capitalized, localTime, versioned } from './format.js';
import { checkbox, field, form, labelled, submit, textArea } from './forms.js';
import { reshow } from './live.js';
import { button, card, code, confirmed, failure, href, link, notice, row, toast } from './widgets.js';

export const MAX_EDIT_BYTES = 1024 * 1024;
/** The difference is worked out once typing has paused this long. */
const TYPING_PAUSE_MS = 150;
/** Wrapping more than this at every key makes typing slow. */
const MAX_WRAPPED_CHARS = 50_000;

/**
 * What was typed and not saved, by item and segment. It may hold passwords, so it is kept only in memory.
 * @type {Map<string, {area: HTMLTextAreaElement, edits: number}>}
 */
const drafts = new Map();
addEventListener('beforeunload', (event) => drafts.size && event.preventDefault());

/** The instance or contract that was asked for. @param {Message} message */
export const itemIn = ({ id, instance, contracts }) => contracts.find((contract) => contract.id === id) ?? instance;

/** @param {ItemHistory} item @param {number} editsOfDraft */
function draftNotice({ edits, actions }, editsOfDraft) {
  const edit = actions.findLast(({ action }) => action === 'edit');
  if (edits === editsOfDraft || !edit) return notice('info', 'This is the draft that you left. It is not saved.');
  return notice('warn', `${edit.by} saved another body at ${localTime(edit.at)}. This is your draft, and the difference shows what it would change in theirs.`);
}

/** @param {ItemHistory} item @param {number} segment @param {string} stored */
function editor(item, segment, stored) {
  const { id, edits } = item;
  const key = `${id} ${segment}`;
  const left = drafts.get(key);
  const area = left?.area ?? textArea('body', { rows: 16, wrap: stored.length > MAX_WRAPPED_CHARS && 'off' }, stored);
  const [changes, trouble] = [h('div', { class: 'stack' }), h('div', { class: 'stack' })];

  // A text area turns every line ending into a line feed.
  const usesCrLf = stored.includes('\r\n') && !/(?<!\r)\n/.test(stored);
  const edited = () => (usesCrLf ? area.value.replaceAll('\n', '\r\n') : area.value);
  const compare = () => fill(changes, difference(stored, edited()));
  let timer = 0;
  area.oninput = () => {
    drafts.set(key, { area, edits });
    clearTimeout(timer);
    timer = setTimeout(compare, TYPING_PAUSE_MS);
  };
  compare();

  const leave = () => {
    drafts.delete(key);
    location.hash = href(`messages/${id}`, { segment: segment > 1 ? segment : null });
  };

  /** @param {Record<string, string>} values */
  const store = async ({ by = actorName(), resubmit }) => {
    const request = { body: edited(), by, segment, edits };
    if (request.body === stored) throw new Error('nothing is changed.');
    const { warnings } = await post('messages/{id}/edit', { ...request, dry_run: true }, id);
    if (warnings.length && !(await confirmed('Save this body all the same?', 'Yes, save', { warnings }))) return;

    const { refused } = await post('messages/{id}/edit', request, id);
    if (refused.length) throw new Error(refused[0].explanation);
    keepActorName(by);
    leave();
    if (resubmit) await act('resubmit', { ids: [id] }).catch((error) => toast(`Saved, but not resubmitted: ${error.message}`, 'bad'));
    else toast('Saved. It waits to be resubmitted.');
  };

  /** @param {unknown} error */
  const explain = async (error) => {
    const now = await lookUp('messages/{id}', id).then(itemIn, () => item);
    fill(trouble, failure(error), now.edits !== edits && row(button('Compare my draft with their body', reshow)));
  };
  return form(
    'stack',
    (values) => store(values).catch(explain),
    left && draftNotice(item, left.edits),
    labelled('Body', area),
    h('section', { class: 'stack', 'aria-label': 'Difference' }, h('h3', {}, 'Difference'), changes),
    trouble,
    h(
      'div',
      { class: 'fields' },
      !session.operator && field('Your name', 'by', { by: actorName() }, { required: true }),
      checkbox('Resubmit after saving', 'resubmit'),
      row(submit('Save'), button('Discard', leave)),
    ),
  );
}

/** @param {Route} route */
export async function edit({ id, query }) {
  const segment = Number(query.segment ?? 1);
  // In this order, an edit that comes between the two is noticed when this one is saved.
  const message = await lookUp('messages/{id}', id);
  const body = await lookUp('messages/{id}/body', id, { segment, max_body: MAX_EDIT_BYTES });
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
  return card(title, [error && notice('bad', h('strong', {}, 'Last error. '), capitalized(error.explanation)), part, editor(item, segment, body.text)], back);
}
