// Builds the page's elements. Strings only ever become text nodes, never markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** A piece of a track, between two fractions of its width. */
export function segment(className, from, to, title = "") {
  const made = element("span", className);
  made.style.left = `${100 * from}%`;
  made.style.width = `${100 * Math.max(0, to - from)}%`;
  made.title = title;
  return made;
}

/** A name and its value, for a <dl>. */
export const entry = (name, ...value) => element("div", "", element("dt", "", name), element("dd", "", ...value));

/** Leaves `parent` alone if it shows this already, so that a selection or a tooltip survives an update. */
export function show(parent, children) {
  const old = parent.children;
  if (old.length === children.length && children.every((child, i) => child.isEqualNode(old[i]))) return;
  parent.replaceChildren(...children);
}
