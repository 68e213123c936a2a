import { fill } from '../ui/dom.js';
import { card, tierBar } from '../ui/parts.js';

/** @type {import('../app.js').View} */
export const overview = {
  id: 'overview',
  title: 'Overview',
  isAvailable: () => true,
  mount: (element, app) => ({
    update: () => fill(element, card('Time by tier', tierBar(app.profile.tiers, app.weights.byTier()))),
  }),
};
