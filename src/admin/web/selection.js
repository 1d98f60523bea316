// Choosing items in a list, and acting on them.

import { act, labelOf } from './actions.js';
import { withoutBlanks } from './api.js';
import { h } from './dom.js';
import { number } from './format.js';
import { refresh } from './live.js';
import { button, row } from './widgets.js';

/** @type {Action[]} */
const BULK_ACTIONS = ['resubmit', 'cancel', 'hold', 'release', 'retry'];

/** The rows that are ticked, or else all that match the filter. The list stands still while there is one. */
export class Selection {
  /** @type {Set<string>} */
  ids = new Set();
  isEverything = false;
  /** A field of the filter was typed in, and the list does not show that yet. */
  isFilterChanged = false;
  redraw = () => {};

  /** @param {Query} filter As the API takes it. @param {string} words */
  constructor(filter, words) {
    this.filter = filter;
    this.words = words;
  }

  isActive = () => this.isEverything || this.ids.size > 0;

  /** @param {Item} item */
  has = ({ id }) => this.isEverything || this.ids.has(id);

  clear() {
    this.isEverything = false;
    this.ids.clear();
    this.redraw();
    refresh();
  }

  /** @param {Item[]} items @returns {Column<Item>} */
  tickColumn(items) {
    /** @param {string} label @param {Item[]} covered */
    const tick = (label, covered) => {
      const checked = covered.every(this.has);
      const onchange = () => {
        this.ids = new Set(items.filter((item) => (covered.includes(item) ? !checked : this.has(item))).map(({ id }) => id));
        this.isEverything = false;
        this.redraw();
      };
      return h('input', { type: 'checkbox', 'aria-label': label, checked, onchange, disabled: this.isFilterChanged });
    };
    const page = h('label', { class: 'tick' }, tick('Select this page', items), h('span', { 'aria-hidden': 'true' }, 'Select this page'));
    return [page, (item) => h('label', { class: 'tick' }, tick(`Select ${item.id}`, [item])), 'fit'];
  }

  /** @param {ItemPage} page */
  bar({ items, total, newest }) {
    if (this.isFilterChanged) return h('p', { class: 'notice warn' }, 'The filter has changed, and the list does not show that yet. Choose Search before you select.');

    const chosen = items.filter(this.has);
    const all = total ? `${total.exact ? '' : 'of at least '}${number(total.count)}` : '';
    const buttons = BULK_ACTIONS.map((action) => {
      const matching = { filter: withoutBlanks({ ...this.filter, through: newest }), words: this.words };
      const work = async () => (await act(action, this.isEverything ? matching : { ids: chosen.map(({ id }) => id) })) && this.clear();
      return button(labelOf(action), work, { disabled: !this.isEverything && !chosen.some(({ allowed }) => allowed.includes(action)) });
    });
    const selectEverything = () => {
      this.isEverything = true;
      this.redraw();
    };

    const extent = this.isEverything ? `All ${all} that match are selected` : `${chosen.length} selected`;
    return h(
      'div',
      { class: 'stack', role: 'group', 'aria-label': 'Act on the selection' },
      row(buttons, button(`Select all ${all} that match`, selectEverything, { class: 'quiet', 'data-key': 'all' })),
      row(
        h('span', { class: 'muted' }, extent, this.isActive() && '. The list stands still meanwhile.'),
        button('Select none', () => this.clear(), { class: 'quiet', disabled: !this.isActive() }),
      ),
    );
  }
}
