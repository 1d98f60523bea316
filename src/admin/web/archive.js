// Archiving and purging at once, at an age of the user's choice.

import { get, post, postAsActor, session } from './api.js';
import { fill, h } from './dom.js';
import { counted, number } from './format.js';
import { field, form, submit } from './forms.js';
import { refresh } from './live.js';
import { card, confirmed, failure, muted, notice, row } from './widgets.js';

/** @param {Archived} counts @param {string} verb Such as "will be". */
const deletions = ({ deleted, purged, calls_purged }, verb) => [
  deleted > 0 && `${counted(deleted, 'message')} of queues with archive = false ${verb}deleted.`,
  purged > 0 && `${counted(purged, 'archived message')} older than archive.purge_after ${verb}deleted.`,
  calls_purged > 0 && `${counted(calls_purged, 'logged call')} older than archive.log_retention ${verb}deleted.`,
].filter((text) => text !== false);

/** @param {string} after @param {(words: string) => void} onProgress */
async function archive(after, onProgress) {
  onProgress('Counting…');
  // By the gateway's clock, so that the run takes nothing that came of age after the count.
  const ages = { after, as_of: (await get('stats')).at };
  const planned = await post('archive', { ...ages, dry_run: true });
  const [moved, warnings] = [planned.archived - planned.deleted, deletions(planned, 'will be ')];
  if (!moved && !warnings.length) return notice('info', `No finished message is older than ${after}, so there is nothing to archive.`);

  const details = [`They are finished, and older than ${after}. A repeat of an archived message is no longer known as one.`];
  if (!(await confirmed(`Archive ${counted(moved, 'message')}?`, 'Yes, archive', { details, warnings }))) return null;

  onProgress(`Archiving ${number(moved)}…`);
  const done = await postAsActor('archive', ages);
  refresh();
  return notice('good', [`${counted(done.archived - done.deleted, 'message')} archived.`, ...deletions(done, '')].join(' '));
}

export function archiveCard() {
  const outcome = h('div', { class: 'stack', 'aria-live': 'polite' });
  /** @param {Record<string, string>} values */
  const run = async ({ after }) => fill(outcome, await archive(after.trim(), (words) => fill(outcome, notice('info', words))).catch(failure));
  const fields = [field('Older than', 'after', { after: session.archive_after }, { required: true }), row(submit('Archive now'))];
  return card('Archive', [muted('Moves finished messages out of the live tables. Give an age such as 7d, or 0s for all.'), form('fields', run, fields), outcome]);
}
