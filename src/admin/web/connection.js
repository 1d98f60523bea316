// Whether the gateway answers at all. While it does not, the whole page says that it is out of date.

import { abandonCalls, openSession } from './api.js';
import { fill, h } from './dom.js';
import { localTime } from './format.js';
import { nextTurn, refresh } from './live.js';

/** For the questions that a gateway answers at once. */
export const HEARTBEAT_TIMEOUT_MS = 6000;

export const outage = h('div', { class: 'outage' });

export const isOut = () => document.body.classList.contains('out');

export async function watchConnection() {
  let lastAnswer = new Date().toISOString();
  for (;;) {
    await nextTurn();
    const wasOut = isOut();
    const isAnswered = await openSession(HEARTBEAT_TIMEOUT_MS).then(() => true, () => false);
    document.body.classList.toggle('out', !isAnswered);

    if (isAnswered) lastAnswer = new Date().toISOString();
    else abandonCalls();
    if (wasOut !== isAnswered) continue;

    const words = [h('strong', {}, 'The gateway does not answer. '), `This page is as it was at ${localTime(lastAnswer)}, and catches up by itself.`];
    fill(outage, !isAnswered && h('div', { class: 'notice bad', role: 'alert' }, words));
    refresh();
  }
}
