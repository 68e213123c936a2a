import { Profile } from './data/profile.js';
import { loadSection } from './data/section.js';
import { Shell } from './shell/shell.js';
import { emptyNote } from './ui/parts.js';

try {
  const shell = new Shell(new Profile(await loadSection('profile')));
  await shell.render();
  shell.prepareViews();
} catch (error) {
  document.body.replaceChildren(
    emptyNote(`This page cannot be shown (${error}). If the file was cut short, copy it again; otherwise try a newer browser.`));
  throw error;
}
