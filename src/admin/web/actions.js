// What an administrator can do to items, queues and nodes, and the findings that call for it.

import { mayAct, post, postAsActor } from './api.js';
import { h } from './dom.js';
import { capitalized, counted, countsInWords } from './format.js';
import { refresh } from './live.js';
import { badge, button, confirmed, href, link, row, statusBadge, time, toast } from './widgets.js';

/** @type {Record<Action, string>} */
export const PAST_TENSE = { resubmit: 'resubmitted', cancel: 'cancelled', hold: 'put on hold', release: 'released', edit: 'edited', retry: 'tried now' };

/** @type {Status[]} */
const EDITABLE = ['error', 'timeout', 'edited'];

/** @param {Action} action */
export const labelOf = (action) => (action === 'retry' ? 'Try now' : capitalized(action));

/** What an action leaves alone, in sentences. @param {Acted} acted */
function leftAlone({ refused, skipped }) {
  const refusals = refused.length ? [`${refused.length} refused: ${refused[0].explanation}`] : [];
  return [...refusals, ...skipped.map(({ explanation }) => explanation)].map((text) => `${text}.`).join(' ');
}

/** @param {Action} action @param {Acted} planned @param {string} [words] The filter that chose them. */
function consent(action, planned, words) {
  const { count, targets, in_flight, warnings } = planned;
  const details = [
    Boolean(words) && `They match: ${words}.`,
    Object.keys(targets).length > 0 && `Contracts: ${countsInWords(targets, 'to')}.`,
    in_flight > 0 && `${counted(in_flight, 'more item')} being delivered just now will be taken too, if that attempt fails.`,
    leftAlone(planned),
    action === 'cancel' && 'A cancelled item is not delivered, and its lane moves on without it.',
  ];
  return confirmed(`${capitalized(action)} ${counted(count, 'item')}?`, `Yes, ${action}`, { details, warnings });
}

/**
 * The gateway first counts what the action would touch. It then acts on just those items, and only once.
 * @param {Action} action @param {{ids: string[]} | {filter: Query, words: string}} subject @returns {Promise<boolean>} Whether it went ahead.
 */
export async function act(action, subject) {
  const [chosen, words] = 'ids' in subject ? [subject] : [{ filter: subject.filter, all: true }, subject.words];
  const planned = await post('actions', { action, ...chosen, dry_run: true });
  if (!planned.count && !planned.in_flight) {
    toast(`Nothing was ${PAST_TENSE[action]}. ${leftAlone(planned)}`, 'warn');
    refresh();
    return false;
  }

  const isRoutine = 'ids' in subject && subject.ids.length === 1 && action !== 'cancel' && !planned.warnings.length;
  if (!isRoutine && !(await consent(action, planned, words))) return false;

  const acted = await postAsActor('actions', { action, plan: planned.plan });
  toast(`${counted(acted.count, 'item')} ${PAST_TENSE[action]}. ${leftAlone(acted)}`, acted.count < planned.count || acted.refused.length ? 'warn' : 'good');
  refresh();
  return true;
}

/** @param {string} id @param {Action} action @param {string} [style] */
export function actionButton(id, action, style) {
  if (action === 'edit') return link(href(`messages/${id}/edit`), 'Edit', 'button');
  return button(labelOf(action), () => act(action, { ids: [id] }), { class: style, 'data-key': `${action} ${id}` });
}

/** @param {Pause[]} pauses @param {Pause} subject */
export const isAmong = (pauses, { scope, name }) => pauses.some((pause) => pause.scope === scope && pause.name === name);

/** @param {Pause} pause @param {boolean} isPaused */
export function pauseButton(pause, isPaused) {
  const [verb, subject] = [isPaused ? 'Resume' : 'Pause', `${pause.scope} ${pause.name}`.trim()];
  const work = async () => {
    await postAsActor(isPaused ? 'resume' : 'pause', pause);
    toast(`The ${subject} is ${isPaused ? 'resumed' : 'paused'}.`, 'good', subject);
    refresh();
  };
  return mayAct() && button(verb, work, { class: isPaused && 'primary', 'aria-label': `${verb} ${subject}`, 'data-key': subject });
}

/** When each node failed its last ping from this page. @type {Map<string, string>} */
export const failedPings = new Map();

/** @param {string} node */
export function pingButton(node) {
  const work = async () => {
    toast(`Pinging ${node}…`, 'info', `ping ${node}`);
    const { ok, explanation } = await post('ping', { node });
    if (ok) failedPings.delete(node);
    else failedPings.set(node, new Date().toISOString());
    toast(capitalized(explanation), ok ? 'good' : 'bad', `ping ${node}`);
    refresh();
  };
  return mayAct() && button('Ping', work, { 'aria-label': `Ping ${node}` });
}

/** @param {Finding} finding */
function remedies({ id, status, node, fix }) {
  if (!mayAct()) return null;
  if (!fix) return !id && node && pingButton(node);
  if ('resume' in fix) return pauseButton(fix.resume, true);
  if (fix.id !== id) return link(href(`messages/${fix.id}`), 'Open the blocker', 'button primary');
  const isEditable = status && EDITABLE.includes(status);
  return [actionButton(id, fix.action, 'primary'), isEditable && [actionButton(id, 'edit'), actionButton(id, 'cancel')]];
}

/**
 * Each with its node, its cause and the button that fixes it. @param {Finding[]} findings
 * @param {{openId?: string, isNotice?: boolean}} options The item in view, and whether they need nobody yet.
 */
export function findingList(findings, { openId, isNotice } = {}) {
  const items = findings.map((finding) => {
    const { id, status, node, operation, since, explanation, fix } = finding;
    const pause = fix && 'resume' in fix ? fix.resume : null;
    const subject = node ?? (pause ? `${capitalized(pause.scope)} ${pause.name}` : 'Gateway');
    const trouble = isNotice ? badge('warn', 'Failing') : badge('bad', node ? 'Down' : 'Trouble');
    const state = status ? statusBadge(status) : pause ? badge('warn', 'Paused') : trouble;
    const heading = row(state, h('strong', {}, subject), operation && h('span', {}, operation), since && h('span', { class: 'muted' }, 'since ', time(since)));
    const buttons = row(remedies(finding), id && id !== openId && link(href(`messages/${id}`), 'Details', 'button'));
    return h('li', { 'data-key': `${id} ${subject} ${pause?.name}` }, h('div', {}, heading, h('p', {}, explanation)), buttons);
  });
  return h('ul', { class: 'findings' }, items);
}
