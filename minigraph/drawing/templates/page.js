"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];
const [sections, links, parts] = ["section", "nav a", "[data-beat]"].map(all);
const [[figure], [previous, next]] = ["figure", "button"].map(all);
let now = 0;

function show(beat) {
  now = Math.max(0, Math.min(beat, sections.length - 1));
  sections.forEach((section, i) => (section.hidden = i !== now));
  links.forEach((link, i) => (link.ariaCurrent = i === now ? "step" : null));
  previous.ariaDisabled = now === 0;
  next.ariaDisabled = now === sections.length - 1;
  for (const part of parts) {
    part.classList.toggle("now", Number(part.dataset.beat) === now);
    part.classList.toggle("later", Number(part.dataset.beat) > now);
  }
  centre(figure.querySelector(".card > .now"), figure);
  centre(links[now], links[now].parentNode);
}

// scrollIntoView would also scroll a notebook or a report that holds this page.
function centre(element, box) {
  if (!element) return;
  const [a, b] = [element, box].map((each) => each.getBoundingClientRect());
  box.scrollBy(a.x + a.width / 2 - b.x - b.width / 2, a.y + a.height / 2 - b.y - b.height / 2);
}

function go(beat) {
  show(beat);
  if (location.protocol !== "about:") history.replaceState(null, "", `#${sections[now].id}`);
}

function follow() {
  show(sections.findIndex((section) => `#${section.id}` === location.hash));
}

previous.onclick = () => go(now - 1);
next.onclick = () => go(now + 1);
links.forEach((link, i) => {
  link.onclick = (event) => {
    event.preventDefault();
    go(i);
  };
});
for (const half of all(".card > [data-beat]")) half.onclick = () => go(Number(half.dataset.beat));
addEventListener("hashchange", follow);
addEventListener("keydown", (event) => {
  // A presenter's remote sends PageUp and PageDown.
  const [back, on, last] = [now - 1, now + 1, sections.length - 1];
  const keys = { ArrowLeft: back, PageUp: back, ArrowRight: on, PageDown: on, Home: 0, End: last };
  if (event.key in keys && !(event.altKey || event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    go(keys[event.key]);
  }
});

document.body.classList.add("stepping");
document.getElementById("buttons").hidden = false;
follow();
