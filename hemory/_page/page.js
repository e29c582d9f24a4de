// Shows one transcript at a time, filters, and plays sound. It reads text, and writes no markup.
"use strict";

const MOST_HIGHLIGHTED = 500; // lines of a transcript in which the filter's words are coloured

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const box = document.getElementById("filter");
const player = document.getElementById("player");
const audio = player.querySelector("audio");
const phone = matchMedia("(max-width: 46rem)");
const links = all("nav a");
const articleOf = (link) => document.getElementById(link.getAttribute("href").slice(1));
const linkOf = new Map(links.map((link) => [articleOf(link), link]));

let opened = null; // the article that is shown
let chosen = null; // the line that was linked to, or is playing
let words = []; // of the filter

// Opening a transcript.

function open(article) {
  if (article === opened) return;
  opened?.classList.remove("open");
  linkOf.get(opened)?.removeAttribute("aria-current");
  audio.pause();
  player.hidden = true;
  opened = article;
  document.body.classList.toggle("reading", Boolean(article));
  if (!article) return;
  article.classList.add("open");
  article.parentElement.scrollTop = 0;
  linkOf.get(article).setAttribute("aria-current", "page");
  linkOf.get(article).scrollIntoView({ block: "nearest" });
  filterLines();
}

function choose(line) {
  chosen?.classList.remove("chosen");
  chosen = line;
  chosen?.classList.add("chosen");
}

// Shows what the address names: a transcript, a line, or else the list.
function followAddress() {
  const anchor = location.hash.slice(1);
  const target = document.getElementById(anchor) ?? document.getElementById(anchor.split(":")[0]);
  const article = target?.closest("article");
  if (!article) {
    const link = linkOf.get(opened);
    open(phone.matches || !links.length ? null : (opened ?? articleOf(links[0])));
    link?.focus();
    return;
  }
  open(article);
  if (target === article) {
    article.focus({ preventScroll: true });
    return;
  }
  if (words.length) clearFilter(); // so that the line is seen among its neighbours
  choose(target);
  target.scrollIntoView({ block: "center" });
  target.firstElementChild.focus({ preventScroll: true });
}

// Filtering.

// As hemory folds keywords. Going through upper case turns `ß` into `ss`.
const fold = (text) =>
  text
    .normalize("NFKC")
    .replaceAll("İ", "i")
    .toUpperCase()
    .toLowerCase()
    .replaceAll("ς", "σ")
    .replace(/[‘’]/g, "'");
const hasWords = (text) => words.every((word) => text.includes(word));
const texts = new Map(); // by article, read when it is first filtered

function textsOf(article) {
  if (!texts.has(article)) {
    const lines = [];
    for (const turn of article.getElementsByTagName("section")) {
      const speaker = turn.firstChild.firstChild?.data ?? ""; // the text before the time
      for (let line = turn.children[1]; line; line = line.nextElementSibling) {
        lines.push({ line, text: fold(`${speaker} ${line.lastChild.textContent}`) });
      }
    }
    const details = all("h2, .facts li, aside p", article.firstChild);
    texts.set(article, { lines, header: fold(details.map((each) => each.textContent).join(" ")) });
  }
  return texts.get(article);
}

const hitsIn = (article) => (words.length ? textsOf(article).lines.filter((each) => hasWords(each.text)) : []);

function filter() {
  words = fold(box.value).split(/\s+/).filter(Boolean);
  for (const [article, link] of linkOf) {
    const hits = hitsIn(article).length;
    link.hidden = words.length > 0 && !hits && !hasWords(textsOf(article).header);
    link.lastChild.textContent = hits ? `${hits} found` : "";
  }
  hideEmpty(all("nav section"), "a");
  const left = links.filter((link) => !link.hidden);
  document.getElementById("found").value = words.length ? `${left.length} of ${links.length} transcripts` : "";
  const isWanted = opened && !linkOf.get(opened).hidden;
  if (isWanted) filterLines();
  else open(left.length && !phone.matches ? articleOf(left[0]) : null);
}

// Leaves only the matching lines of the open transcript, or all if just its header matches.
function filterLines() {
  const hits = new Set(hitsIn(opened).map((each) => each.line));
  CSS.highlights?.set("filter", new Highlight(...[...hits].slice(0, MOST_HIGHLIGHTED).flatMap(rangesIn)));
  if (!texts.has(opened)) return; // it has never been filtered
  for (const { line } of textsOf(opened).lines) line.hidden = hits.size > 0 && !hits.has(line);
  hideEmpty(all("section", opened), "[id]");
  hideEmpty(all(".sheet", opened), "section");
  for (const folded of all("details", opened)) {
    folded.classList.toggle("matches", hits.size > 0 && hasWords(fold(folded.textContent)));
  }
}

function hideEmpty(groups, members) {
  for (const group of groups) group.hidden = !group.querySelector(`${members}:not([hidden])`);
}

// Gives the first place of each word in each piece of a line's text.
function rangesIn(line) {
  const ranges = [];
  const walker = document.createTreeWalker(line.lastChild, NodeFilter.SHOW_TEXT);
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    const text = fold(node.data);
    if (text.length !== node.length) continue; // folding has moved the offsets
    for (const word of words.filter((each) => text.includes(each))) {
      const start = text.indexOf(word);
      const ends = { startOffset: start, endOffset: start + word.length };
      ranges.push(new StaticRange({ startContainer: node, endContainer: node, ...ends }));
    }
  }
  return ranges;
}

function clearFilter() {
  box.value = "";
  filter();
}

// Sound.

let timed = []; // the lines of the transcript that is playing

function play(line) {
  if (line === chosen && !audio.paused) {
    audio.pause();
    return;
  }
  if (audio.getAttribute("src") !== opened.dataset.sound || audio.error) audio.src = opened.dataset.sound;
  timed = all("[data-at]", opened);
  player.hidden = false;
  player.lastElementChild.hidden = true;
  choose(line);
  audio.currentTime = Number(line.dataset.at);
  audio.play().catch(() => {}); // a broken file raises the `error` event too
}

audio.addEventListener("error", () => (player.lastElementChild.hidden = false));
audio.addEventListener("timeupdate", () => {
  // A seek may land a moment before the line's start.
  const line = timed.findLast((each) => Number(each.dataset.at) <= audio.currentTime + 0.05);
  if (!audio.paused && line?.dataset.at !== chosen?.dataset.at) choose(line);
});

// The mouse and the keyboard.

document.addEventListener("click", (event) => {
  const { target } = event;
  const link = target.closest("a");
  const line = target.closest(".sheet [id]");
  if (line && opened.dataset.sound && (link || getSelection().isCollapsed)) play(line);
  if (target.matches(".unnamed button")) {
    navigator.clipboard.writeText(target.previousSibling.textContent).then(() => (target.textContent = "Copied"));
  }
  if (link && line && !words.length) {
    event.preventDefault(); // the line is in view, and should stay where it is
    history.replaceState(null, "", link.hash);
    choose(line);
  } else if (link?.hash === location.hash) {
    setTimeout(followAddress); // since there will be no `hashchange`
  }
});

function step(by) {
  const left = links.filter((link) => !link.hidden);
  left[left.indexOf(linkOf.get(opened)) + by]?.click();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.key === "Escape") {
    if (box.value) clearFilter();
    else document.getElementById("back").click();
  } else if (event.target === box) {
    if (event.key === "Enter") (linkOf.get(opened) ?? links.find((link) => !link.hidden))?.click();
  } else if (event.key === "/") {
    event.preventDefault();
    box.select();
  } else if (event.key === "j" || event.key === "k") {
    step(event.key === "j" ? 1 : -1);
  }
});

// The timeline is one stop for the Tab key, and the arrows go through its days.
const days = all("#timeline a");
days.forEach((day, index) => {
  day.tabIndex = index === days.length - 1 ? 0 : -1;
  day.addEventListener("keydown", ({ key }) => days[index + { ArrowLeft: -1, ArrowRight: 1 }[key]]?.focus());
});
days.at(-1)?.scrollIntoView({ block: "nearest", inline: "start" });

box.addEventListener("input", filter);
addEventListener("hashchange", followAddress);
phone.addEventListener("change", followAddress);
followAddress();
