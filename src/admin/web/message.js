// One message: its path from sender through queue to targets, with every attempt.

import { PAST_TENSE, actionButton, findingList } from './actions.js';
import { NO_TIMEOUT, PREVIEW_BYTES, lookUp, mayAct } from './api.js';
import { bodyCard, hiddenBody } from './body.js';
import { difference } from './diff.js';
import { fill, h } from './dom.js';
import { MAX_EDIT_BYTES, itemIn } from './edit.js';
import { KINDS, capitalized, entries, versioned } from './format.js';
import { live } from './live.js';
import { besideWhatIsSent } from './preview.js';
import { badge, button, card, facts, failure, href, idLink, link, muted, row, save, statusBadge, table, time, toneOf } from './widgets.js';

/** @param {ItemHistory} item @param {string} title @param {Child} detail @param {string} openId */
function stop(item, title, detail, openId) {
  return h(
    'div',
    { class: `stop ${toneOf(item.status)}`, 'data-key': item.id, 'aria-current': item.id === openId && 'true' },
    h('span', { class: 'muted' }, KINDS[item.kind].one),
    row(link(href(`messages/${item.id}`), h('strong', {}, title)), statusBadge(item.status), item.filtered && badge('plain', 'Filtered')),
    h('span', { class: 'muted' }, detail),
    mayAct() && item.allowed.length > 0 && row(item.allowed.map((action) => actionButton(item.id, action))),
  );
}

/** @param {TurnedAway} routing */
function turnedAway({ node, explanation }) {
  const title = row(h('strong', {}, node ?? 'Every target'), badge('plain', 'Filtered out'));
  return h('div', { class: 'stop plain' }, h('span', { class: 'muted' }, 'No contract'), title, h('span', { class: 'muted' }, explanation));
}

/** @param {Message} message */
function path({ id, instance, contracts, turned_away }) {
  const sender = h('div', { class: 'stop plain' }, h('span', { class: 'muted' }, 'Publishing node'), h('strong', {}, instance.sender), h('span', { class: 'muted' }, time(instance.created)));
  const place = `Sequence ${instance.sequence}${instance.subqueue ? `, subqueue ${instance.subqueue}` : ''}`;
  const taken = contracts.map((contract) => stop(contract, contract.target || 'No handler', ['Updated ', time(contract.updated)], id));
  const targets = [...taken, ...turned_away.map(turnedAway)];
  const stages = [sender, stop(instance, `Queue ${instance.queue}`, place, id), targets.length ? targets : h('div', { class: 'stop plain' }, muted('No contracts yet.'))];
  return h('ol', { class: 'path' }, stages.map((stage) => h('li', {}, stage)));
}

/** @param {ItemHistory} item */
function eventsOf(item) {
  const where = item.kind === 'instance' ? `Queue ${item.queue}` : item.target;
  /** @param {string} at @param {Child} what @param {string} detail */
  const event = (at, what, detail) => ({ at, where, what, detail });
  /** @param {string} action */
  const done = (action) => capitalized(entries(PAST_TENSE).find(([known]) => known === action)?.[1] ?? `${action}ed`);
  const finish = { instance: 'It was routed.', publication: 'Delivered.', subscription: 'Handled.' }[item.kind];
  return [
    ...(item.kind === 'instance' ? [event(item.created, badge('info', 'Received'), `From ${item.sender}.`)] : []),
    ...item.errors.map((error) => event(error.at, badge('bad', error.reason), `${capitalized(error.explanation)} (${error.set},${error.number})`)),
    ...item.actions.map(({ at, action, by, detail }) => event(at, badge('plain', capitalized(action)), `${done(action)} by ${by}${detail && ` (${detail})`}.`)),
    ...(item.status === 'done' ? [event(item.updated, statusBadge('done'), item.filtered ?? finish)] : []),
  ];
}

/** @param {Message} message */
function history({ instance, contracts }) {
  const events = [instance, ...contracts].flatMap(eventsOf).sort((one, other) => Date.parse(one.at) - Date.parse(other.at));
  return table(events, [
    ['Time', ({ at }) => time(at), 'fit'],
    ['Where', ({ where }) => where, 'fit'],
    ['Event', ({ what }) => what, 'fit'],
    ['Detail', ({ detail }) => detail, 'prose'],
  ]);
}

/** @param {Message} message */
function summary(message) {
  const [item, { header }] = [itemIn(message), message];
  const reasons = message.why.filter(({ status }) => status !== 'done');
  const details = facts({
    Status: row(statusBadge(item.status), item.archived && badge('plain', 'Archived')),
    'Service operation': versioned(item),
    'External name': header.external_name,
    'External message ID': header.external_message_id,
    'Replay of': header.replay_of && idLink('messages', header.replay_of),
    Routing: item.routing,
    Publisher: header.publisher,
    'Original node': header.original_node,
    'Final destination': header.destination,
    'Nodes visited': header.trail,
    Segments: header.segments > 1 && `${message.segments_present} of ${header.segments}`,
    Retries: item.retries,
    'Transaction ID': h('span', { class: 'mono' }, item.id),
  });
  return [
    reasons.length > 0 && card('Why it is here', findingList(reasons, { openId: message.id })),
    card(KINDS[item.kind].one, details),
    card('Path', path(message)),
    card('Attempts and actions', history(message)),
  ];
}

/** @param {Message} message @param {number} segment */
async function bodies(message, segment) {
  const { id, header } = message;
  /** @param {number} max_body */
  const fetchBody = (max_body, original = false) => lookUp('messages/{id}/body', id, { segment, original, max_body });
  const body = await fetchBody(PREVIEW_BYTES);
  const download = async () => save(`${id}-${segment}.txt`, new Blob([(await lookUp('messages/{id}/body', id, { segment }, NO_TIMEOUT)).text]));
  const title = header.segments > 1 ? `Body, segment ${segment} of ${header.segments}` : 'Body';
  const tools = [
    segment > 1 && link(href(`messages/${id}`, { segment: segment - 1 }), 'Previous segment', 'button'),
    segment < header.segments && link(href(`messages/${id}`, { segment: segment + 1 }), 'Next segment', 'button'),
    mayAct() && header.segments > 1 && itemIn(message).allowed.includes('edit') && link(href(`messages/${id}/edit`, { segment }), 'Edit segment', 'button'),
    button('Download', download),
  ];
  const shown = bodyCard(title, body, { tools });
  const edit = itemIn(message).actions.findLast(({ action }) => action === 'edit');
  if (!edit) return shown;
  const [original, current] = await Promise.all([fetchBody(MAX_EDIT_BYTES, true), fetchBody(MAX_EDIT_BYTES)]);
  const extent = (original.truncated || current.truncated) && muted('Only the start of each body is compared.');
  const editor = h('span', { class: 'muted' }, `Edited by ${edit.by}, `, time(edit.at));
  return [card('Difference from the original', [difference(original.text, current.text), extent], editor), shown];
}

/** @type {View} */
export function message({ id, query, signal }) {
  const body = h('div', { class: 'stack' }, !mayAct() && hiddenBody('Body'));
  /** The edits and segments that the body in view has. @type {string | undefined} */
  let revision;

  /** @param {Message} shown */
  const followBody = async (shown) => {
    const current = `${shown.instance.edits} ${itemIn(shown).edits} ${shown.segments_present}`;
    if (!mayAct() || current === revision) return;
    try {
      const stored = await bodies(shown, Number(query.segment ?? 1));
      fill(body, shown.id === shown.instance.id ? stored : besideWhatIsSent(id, stored));
      revision = current;
    } catch (error) {
      fill(body, failure(error));
    }
  };
  const load = async () => {
    const shown = await lookUp('messages/{id}', id);
    await followBody(shown);
    return shown;
  };
  return [live(signal, load, summary), body];
}
